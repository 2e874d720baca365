package traffic

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
)

const (
	// fragmentData fits a 1500-byte packet in both families, and is a multiple of eight.
	fragmentData              = 1448
	fragmentHeader, udpNumber = 44, 17
)

// fragmentsOf cuts up what soundPacket has made.
func fragmentsOf(packet []byte, id uint16) (fragments [][]byte) {
	header := ipv6Header
	if packet[0]>>4 == 4 {
		header = ipv4Header
	}
	for offset := 0; header+offset < len(packet); offset += fragmentData {
		data, f := packet[header+offset:min(header+offset+fragmentData, len(packet))], slices.Clone(packet[:header])
		var more uint16
		if header+offset+len(data) < len(packet) {
			more = 1
		}
		if header == ipv4Header {
			binary.BigEndian.PutUint16(f[2:], uint16(header+len(data)))
			binary.BigEndian.PutUint16(f[4:], id)
			binary.BigEndian.PutUint16(f[6:], more<<13|uint16(offset/8))
			resum(f)
		} else {
			f = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(append(f, udpNumber, 0), uint16(offset)|more), uint32(id))
			binary.BigEndian.PutUint16(f[4:], uint16(len(f)-header+len(data)))
			f[6] = fragmentHeader
		}
		fragments = append(fragments, append(f, data...))
	}
	return fragments
}

// sendReordered puts a datagram on the link as the socket would, but with its fragments from the last to the first or, every other time, shuffled.
func (c *client) sendReordered(payload []byte) {
	f, e := c.flow, c.flow.engine
	packet, err := soundPacket(netip.AddrPortFrom(f.record.Client, c.port), f.record.Addr, payload)
	if err != nil {
		e.Fail(err)
		return
	}
	e.datagrams++
	fragments := fragmentsOf(packet, e.datagrams)
	if e.datagrams%2 == 0 {
		e.random.Shuffle(len(fragments), reflect.Swapper(fragments))
	}
	for _, fragment := range slices.Backward(fragments) {
		e.Fail(f.host.Inject(fragment))
	}
}
