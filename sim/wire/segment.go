package wire

import (
	"encoding/binary"
	"hash/crc32"
	"sync"
)

// flags are TCP's.
type flags uint8

const (
	fin flags = 1 << iota
	syn
	rst
	_
	ack
)

// segment is what both kinds of stream exchange.
type segment struct {
	flags    flags
	seq, ack uint32
	data     []byte
}

const (
	tcpLength = 20
	// sctpLength is the common header and one chunk's, with the segment's numbers as the start of its value.
	sctpLength = 12 + 4 + 8
	// maxData fits every path, with options too.
	maxData = 1400
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// chunkType is the SCTP chunk that has the segment's meaning to a proxy. The rest of the chunk is not true to SCTP.
func (s segment) chunkType() byte {
	const data, initiation, initiationAck, abort, shutdown, shutdownComplete = 0, 1, 2, 6, 7, 14
	switch {
	case s.flags&rst != 0:
		return abort
	case s.flags == syn:
		return initiation
	case s.flags&syn != 0:
		return initiationAck
	case s.flags&fin != 0:
		return shutdown
	case len(s.data) == 0:
		return shutdownComplete
	}
	return data
}

func (s segment) encode(c connection) datagram {
	d := datagram{from: c.local.Addr(), to: c.remote.Addr(), protocol: c.protocol}
	b := be.AppendUint16(be.AppendUint16(make([]byte, 0, sctpLength+len(s.data)), c.local.Port()), c.remote.Port())
	if c.protocol == SCTP {
		b = be.AppendUint16(append(b, 0, 0, 0, 0, 0, 0, 0, 0, s.chunkType(), byte(s.flags)), uint16(sctpLength-12+len(s.data)))
		d.payload = append(be.AppendUint32(be.AppendUint32(b, s.seq), s.ack), s.data...)
		binary.LittleEndian.PutUint32(d.payload[8:], crc32.Checksum(d.payload, castagnoli()))
		return d
	}
	b = append(be.AppendUint32(be.AppendUint32(b, s.seq), s.ack), tcpLength/4<<4, byte(s.flags), 0xff, 0xff, 0, 0, 0, 0)
	b = append(b, s.data...)
	d.payload = b
	be.PutUint16(d.payload[16:], d.checksum())
	return d
}

func decodeSegment(d *datagram) (s segment, ok bool) {
	b := d.payload
	if d.protocol == TCP {
		if len(b) < tcpLength || d.checksum() != 0 {
			return s, false
		}
		return segment{flags(b[13]), be.Uint32(b[4:]), be.Uint32(b[8:]), b[tcpLength:]}, true
	}
	if len(b) < sctpLength {
		return s, false
	}
	stated := binary.LittleEndian.Uint32(b[8:])
	clear(b[8:12])
	return segment{flags(b[13]), be.Uint32(b[16:]), be.Uint32(b[20:]), b[sctpLength:]}, stated == crc32.Checksum(b, castagnoli())
}
