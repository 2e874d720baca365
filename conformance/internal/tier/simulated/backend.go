package simulated

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
)

// A payload is its flow's number, its own and its size, and then bytes that follow from its number. Its answer is the same.
const headerLength = 12

func payloadOf(flow, seq, size int) []byte {
	payload := make([]byte, size)
	for i, n := range [...]int{flow, seq, size} {
		binary.BigEndian.PutUint32(payload[4*i:], uint32(n))
	}
	for i := headerLength; i < size; i++ {
		payload[i] = byte(i + seq)
	}
	return payload
}

// read returns the probe that a payload belongs to, if any, and whether it is as it was sent.
func (w *world) read(payload []byte) (f *flow, seq int, intact bool) {
	if len(payload) < headerLength {
		return nil, 0, false
	}
	number, seq := int(binary.BigEndian.Uint32(payload)), int(binary.BigEndian.Uint32(payload[4:]))
	if number >= len(w.flows) || seq >= len(w.flows[number].record.Probes) {
		return nil, 0, false
	}
	f = w.flows[number]
	return f, seq, slices.Equal(payload, payloadOf(number, seq, f.record.Probes[seq].Size))
}

// assembler cuts a stream into payloads. A stream has only one in flight.
type assembler []byte

func (a *assembler) add(data []byte) (whole []byte) {
	if len(*a) > 0 {
		data = append(*a, data...)
	}
	if len(data) < headerLength || len(data) < int(binary.BigEndian.Uint32(data[8:])) {
		*a = data
		return nil
	}
	*a = nil
	return data
}

func wireProtocol(p timeline.Protocol) wire.Protocol {
	switch p {
	case timeline.UDP:
		return wire.UDP
	case timeline.SCTP:
		return wire.SCTP
	default:
		return wire.TCP
	}
}

// backend is a pod's listeners. It records what reaches it, and answers.
type backend struct {
	w     *world
	host  *host
	ports []timeline.Port
	// streams are its connections, oldest first.
	streams []*backendStream
}

// listens returns the protocol's name, if the backend listens at the address.
func (b *backend) listens(protocol wire.Protocol, at netip.AddrPort) (timeline.Protocol, bool) {
	i := slices.IndexFunc(b.ports, func(p timeline.Port) bool { return p.Port == at.Port() && wireProtocol(p.Protocol) == protocol })
	if i < 0 || !slices.Contains(b.host.Addrs, at.Addr()) {
		return "", false
	}
	return b.ports[i].Protocol, true
}

// take records a payload's arrival, and reports whether an answer is due.
func (b *backend) take(payload []byte, protocol timeline.Protocol, at, from netip.AddrPort) bool {
	f, seq, intact := b.w.read(payload)
	if f == nil {
		return false
	}
	if !f.closed {
		p := &f.record.Probes[seq]
		p.Arrivals = append(p.Arrivals, history.Arrival{At: b.w.Now(), Pod: b.host.Name, Protocol: protocol, Backend: at, Source: from})
		p.Corrupt = p.Corrupt || !intact
	}
	if !f.record.Answered() {
		f.finish(seq, history.Answered)
	}
	return f.record.Answered()
}

// Datagram implements wire.Server.
func (b *backend) Datagram(at, from netip.AddrPort, payload []byte) ([]byte, bool) {
	protocol, listens := b.listens(wire.UDP, at)
	if listens && b.take(payload, protocol, at, from) {
		return payload, true
	}
	return nil, listens
}

// Accept implements wire.Server.
func (b *backend) Accept(stream *wire.Stream) wire.Handler {
	protocol, listens := b.listens(stream.Protocol, stream.Local)
	if !listens {
		return nil
	}
	s := &backendStream{backend: b, stream: stream, protocol: protocol}
	b.streams = append(b.streams, s)
	return s
}

// close resets the backend's connections, and makes it refuse whatever comes next.
func (b *backend) close() {
	b.host.net.Unserve(b)
	for _, s := range b.streams {
		s.stream.Reset()
	}
	b.streams = nil
}

type backendStream struct {
	backend  *backend
	stream   *wire.Stream
	protocol timeline.Protocol
	in       assembler
}

func (*backendStream) Opened() {}

func (s *backendStream) Received(data []byte) {
	if payload := s.in.add(data); payload != nil && s.backend.take(payload, s.protocol, s.stream.Local, s.stream.Remote) {
		s.stream.Write(payload)
	}
}

func (s *backendStream) Ended() {
	// Most connections are short, and so near the end.
	for i, other := range slices.Backward(s.backend.streams) {
		if other == s {
			s.backend.streams = slices.Delete(s.backend.streams, i, i+1)
			return
		}
	}
}
