package traffic

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"

	"github.com/throughline/throughline/scenarios/timeline"
)

// The layout of a payload. The answer's fields are for people who read captures:
// the verdict rests on the backend's own record.
const (
	magic = "TLpr"

	atFlow     = 4  // 4 bytes
	atSeq      = 8  // 4
	atSize     = 12 // 2
	atKind     = 14 // 1
	atProtocol = 15 // 1, the first letter; from here on, answers only
	atBackend  = 16 // 2, the port; then 4, the end of the address
	atSource   = 22 // 2, the port; then 16, the address
	atChecksum = 44 // 4, of all other bytes
)

type kind byte

const (
	request kind = 'Q'
	oneWay  kind = 'O'
	answer  kind = 'A'
	// A prompt is a backend's first word after a silence, a farewell a client's last after a half-close, and filler is bulk.
	prompt   kind = 'P'
	farewell kind = 'Z'
	filler   kind = 'F'
)

// message is a payload's header.
type message struct {
	flow, seq, size int
	kind            kind
	// intact is false if any byte differs from what was sent.
	intact bool
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(payload[:atChecksum], castagnoli), castagnoli, payload[timeline.MinSize:])
}

func seal(payload []byte) { binary.BigEndian.PutUint32(payload[atChecksum:], checksum(payload)) }

// encode writes the message into the start of buffer, and returns that part.
func (m message) encode(buffer []byte) []byte {
	payload := buffer[:m.size]
	clear(payload[:timeline.MinSize])
	copy(payload, magic)
	binary.BigEndian.PutUint32(payload[atFlow:], uint32(m.flow))
	binary.BigEndian.PutUint32(payload[atSeq:], uint32(m.seq))
	binary.BigEndian.PutUint16(payload[atSize:], uint16(m.size))
	payload[atKind] = byte(m.kind)
	// No two fragments of one probe, or of two, are alike.
	for i := timeline.MinSize; i < m.size; i++ {
		payload[i] = byte(i + i>>8*7 + m.seq)
	}
	seal(payload)
	return payload
}

// decode reads a payload, or the start of one. It fails for what is no probe at all.
func decode(payload []byte) (message, bool) {
	if len(payload) <= atKind || string(payload[:len(magic)]) != magic {
		return message{}, false
	}
	m := message{
		flow: int(binary.BigEndian.Uint32(payload[atFlow:])), seq: int(binary.BigEndian.Uint32(payload[atSeq:])),
		size: int(binary.BigEndian.Uint16(payload[atSize:])), kind: kind(payload[atKind]),
	}
	m.intact = m.size >= timeline.MinSize && len(payload) == m.size && binary.BigEndian.Uint32(payload[atChecksum:]) == checksum(payload)
	return m, true
}

// turnAround makes an intact request into its answer, in place.
func turnAround(payload []byte, protocol timeline.Protocol, backend, source netip.AddrPort) {
	payload[atKind], payload[atProtocol] = byte(answer), protocol[0]
	own, theirs := backend.Addr().As16(), source.Addr().As16()
	binary.BigEndian.PutUint16(payload[atBackend:], backend.Port())
	copy(payload[atBackend+2:], own[12:])
	binary.BigEndian.PutUint16(payload[atSource:], source.Port())
	copy(payload[atSource+2:], theirs[:])
	seal(payload)
}

// NextPayload splits the first payload off a stream. It is nil while more must
// be read. A stream that has lost its framing is returned whole.
func NextPayload(stream []byte) []byte {
	if len(stream) < timeline.MinSize {
		return nil
	}
	m, ok := decode(stream[:atKind+1])
	switch {
	case !ok || m.size < timeline.MinSize:
		return stream
	case len(stream) < m.size:
		return nil
	}
	return stream[:m.size]
}
