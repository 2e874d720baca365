package sockets

import (
	"encoding/binary"
	"hash/crc32"
)

// chunkType is the type of an SCTP chunk (RFC 9260, section 3.2).
type chunkType byte

const (
	chunkData       chunkType = 0
	chunkInit       chunkType = 1
	chunkInitAck    chunkType = 2
	chunkAbort      chunkType = 6
	chunkCookieEcho chunkType = 10
	chunkCookieAck  chunkType = 11
)

const (
	sctpHeader, chunkHeader = 12, 4
	// dataHeader precedes a DATA chunk's payload, and initBody is an INIT's fixed part.
	dataHeader, initBody = 12, 16
	// wholeMessage marks a DATA chunk as both the beginning and the end.
	wholeMessage = 3
	// reflected marks an ABORT that carries the tag of the packet it answers.
	reflected = 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sctpPacket is a packet with one chunk, which is all that probes use.
type sctpPacket struct {
	from, to uint16
	tag      uint32
	chunk    chunkType
	flags    byte
	body     []byte
}

func (p sctpPacket) encode() []byte {
	b := binary.BigEndian.AppendUint16(make([]byte, 0, 128), p.from)
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(b, p.to), p.tag)
	b = binary.BigEndian.AppendUint16(append(b, 0, 0, 0, 0, byte(p.chunk), p.flags), uint16(chunkHeader+len(p.body)))
	b = append(append(b, p.body...), make([]byte, -len(p.body)&3)...)
	binary.LittleEndian.PutUint32(b[8:], crc32.Checksum(b, castagnoli))
	return b
}

// decodeSCTP fails for a packet that a real stack would drop, such as one with a wrong checksum.
func decodeSCTP(b []byte) (sctpPacket, bool) {
	if len(b) < sctpHeader+chunkHeader {
		return sctpPacket{}, false
	}
	sum, length := binary.LittleEndian.Uint32(b[8:]), int(binary.BigEndian.Uint16(b[sctpHeader+2:]))
	clear(b[8:sctpHeader])
	if sum != crc32.Checksum(b, castagnoli) || length < chunkHeader || sctpHeader+length > len(b) {
		return sctpPacket{}, false
	}
	return sctpPacket{
		from: binary.BigEndian.Uint16(b), to: binary.BigEndian.Uint16(b[2:]), tag: binary.BigEndian.Uint32(b[4:]),
		chunk: chunkType(b[sctpHeader]), flags: b[sctpHeader+1], body: b[sctpHeader+chunkHeader : sctpHeader+length],
	}, true
}

// initiation is the body of an INIT: a tag, a window, one stream each way, and the first sequence number.
func initiation(tag uint32) []byte {
	return append(binary.BigEndian.AppendUint32(nil, tag), 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1)
}

// cookie is an INIT ACK's State Cookie parameter. Its value is its last four bytes.
const cookie = "\x00\x07\x00\x08TLck"

func dataBody(sequence uint32, payload []byte) []byte {
	b := append(binary.BigEndian.AppendUint32(nil, sequence), 0, 0)
	return append(append(binary.BigEndian.AppendUint16(b, uint16(sequence-1)), 0, 0, 0, 0), payload...)
}
