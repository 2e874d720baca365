package wire

import (
	"encoding/binary"
	"net/netip"
)

// Protocol is an IP protocol number.
type Protocol uint8

// The protocols that sockets can use.
const (
	TCP  Protocol = 6
	UDP  Protocol = 17
	SCTP Protocol = 132
)

const (
	hopByHop           Protocol = 0
	icmp4              Protocol = 1
	fragmentHeader     Protocol = 44
	icmp6              Protocol = 58
	destinationOptions Protocol = 60
)

const (
	mtu            = 1500
	macLength      = 6
	ethernetLength = 14
	maxFrame       = ethernetLength + mtu
	ipv4Length     = 20
	ipv6Length     = 40
	// extensionLength is that of the IPv4 options, and of each IPv6 extension header, that hosts send.
	extensionLength = 8
	ipv4Type        = 0x0800
	ipv6Type        = 0x86dd
	hopLimit        = 64
	// moreFragments and offsetMask are for IPv4.
	moreFragments, offsetMask = 0x2000, 0x1fff
)

var be = binary.BigEndian

func isIPv4(frame []byte) bool { return be.Uint16(frame[2*macLength:]) == ipv4Type }

func sourceOf(frame []byte) netip.Addr {
	if isIPv4(frame) {
		return netip.AddrFrom4([4]byte(frame[ethernetLength+12:]))
	}
	return netip.AddrFrom16([16]byte(frame[ethernetLength+8:]))
}

func destinationOf(frame []byte) netip.Addr {
	if isIPv4(frame) {
		return netip.AddrFrom4([4]byte(frame[ethernetLength+16:]))
	}
	return netip.AddrFrom16([16]byte(frame[ethernetLength+24:]))
}

func isFirstFragment(frame []byte) bool {
	if isIPv4(frame) {
		return be.Uint16(frame[ethernetLength+6:])&(moreFragments|offsetMask) == moreFragments
	}
	d, _ := parse(frame[ethernetLength:], false)
	return d.more && d.offset == 0
}

// sum adds data to an Internet checksum.
func sum(total uint64, data []byte) uint64 {
	for ; len(data) >= 4; data = data[4:] {
		total += uint64(be.Uint32(data))
	}
	var rest [4]byte
	copy(rest[:], data)
	return total + uint64(be.Uint32(rest[:]))
}

// fold finishes a checksum. Over data that holds its own, it gives zero.
func fold(total uint64) uint16 {
	for total > 0xffff {
		total = total>>16 + total&0xffff
	}
	return ^uint16(total)
}

// datagram is an IP packet, or a fragment of one.
type datagram struct {
	from, to netip.Addr
	protocol Protocol
	payload  []byte
	// options asks for IPv4 options, or IPv6 hop-by-hop and destination options.
	options bool

	id     uint32
	offset int
	more   bool
}

func (d *datagram) fragment() bool { return d.more || d.offset > 0 }

// checksum covers the pseudo-header and the payload.
func (d *datagram) checksum() uint16 {
	total := sum(uint64(d.protocol)+uint64(len(d.payload)), d.payload)
	from, to := d.from.As16(), d.to.As16() // the prefix of a mapped IPv4 address sums to zero
	return fold(sum(sum(total, from[:]), to[:]))
}

// frames passes on the datagram as one frame, or as its fragments.
func (d datagram) frames(send func([]byte)) {
	room := mtu - ipv4Length
	if d.to.Is6() {
		room = mtu - ipv6Length
	}
	if d.options {
		room -= extensionLength
	}
	if d.options && d.to.Is6() {
		d.protocol, d.payload = destinationOptions, append(padding(nil, d.protocol), d.payload...)
	}
	if len(d.payload) <= room {
		send(d.frame())
		return
	}
	room = (room - extensionLength) &^ 7
	for rest := d.payload; len(rest) > 0; d.offset += room {
		n := min(room, len(rest))
		d.payload, rest = rest[:n], rest[n:]
		d.more = len(rest) > 0
		send(d.frame())
	}
}

// padding appends an IPv6 options header that says nothing.
func padding(frame []byte, next Protocol) []byte {
	return append(frame, byte(next), 0, 1, 4, 0, 0, 0, 0)
}

// ethernet returns the start of a frame for so much payload, with room for a program to make it into an ICMP error.
func (d *datagram) ethernet(payload int) []byte {
	frame := make([]byte, 2*macLength, ethernetLength+2*ipv6Length+3*extensionLength+payload)
	frame[macLength] = 2
	if d.to.Is4() {
		return be.AppendUint16(frame, ipv4Type)
	}
	return be.AppendUint16(frame, ipv6Type)
}

func (d *datagram) frame() []byte {
	if d.to.Is4() {
		return d.appendIPv4(d.ethernet(len(d.payload)))
	}
	return d.appendIPv6(d.ethernet(len(d.payload)))
}

func (d *datagram) appendIPv4(frame []byte) []byte {
	from, to := d.from.As4(), d.to.As4()
	frame = append(append(append(frame, 0, 0, 0, 0, 0, 0, 0, 0, hopLimit, byte(d.protocol), 0, 0), from[:]...), to[:]...)
	if d.options {
		frame = append(frame, 1, 1, 1, 1, 1, 1, 1, 0)
	}
	header, position := frame[ethernetLength:], uint16(d.offset/8)
	if d.more {
		position |= moreFragments
	}
	header[0] = 0x40 | byte(len(header)/4)
	be.PutUint16(header[2:], uint16(len(header)+len(d.payload)))
	be.PutUint16(header[4:], uint16(d.id))
	be.PutUint16(header[6:], position)
	be.PutUint16(header[10:], fold(sum(0, header)))
	return append(frame, d.payload...)
}

func (d *datagram) appendIPv6(frame []byte) []byte {
	from, to, next := d.from.As16(), d.to.As16(), d.protocol
	if d.fragment() {
		next = fragmentHeader
	}
	frame = append(append(append(frame, 0x60, 0, 0, 0, 0, 0, byte(next), hopLimit), from[:]...), to[:]...)
	if d.options {
		frame[ethernetLength+6], frame = byte(hopByHop), padding(frame, next)
	}
	if position := uint16(d.offset); d.fragment() {
		if d.more {
			position |= 1
		}
		frame = be.AppendUint32(be.AppendUint16(append(frame, byte(d.protocol), 0), position), d.id)
	}
	frame = append(frame, d.payload...)
	be.PutUint16(frame[ethernetLength+4:], uint16(len(frame)-ethernetLength-ipv6Length))
	return frame
}

// parse reads an IP packet. One that an ICMP error quotes may be cut short.
func parse(ip []byte, quoted bool) (d datagram, ok bool) {
	var start, end int
	switch {
	case len(ip) >= ipv4Length && ip[0]>>4 == 4:
		start, end = int(ip[0]&15)*4, int(be.Uint16(ip[2:]))
		if start < ipv4Length || start > len(ip) || !quoted && fold(sum(0, ip[:start])) != 0 {
			return d, false
		}
		position := be.Uint16(ip[6:])
		d.from, d.to, d.protocol = netip.AddrFrom4([4]byte(ip[12:])), netip.AddrFrom4([4]byte(ip[16:])), Protocol(ip[9])
		d.id, d.offset, d.more = uint32(be.Uint16(ip[4:])), int(position&offsetMask)*8, position&moreFragments != 0
	case len(ip) >= ipv6Length && ip[0]>>4 == 6:
		start, end = ipv6Length, ipv6Length+int(be.Uint16(ip[4:]))
		d.from, d.to, d.protocol = netip.AddrFrom16([16]byte(ip[8:])), netip.AddrFrom16([16]byte(ip[24:])), Protocol(ip[6])
	default:
		return d, false
	}
	if end < start || end > len(ip) && !quoted {
		return d, false
	}
	if d.payload = ip[start:min(end, len(ip))]; d.skipOptions() && d.protocol == fragmentHeader && len(d.payload) >= extensionLength {
		position := be.Uint16(d.payload[2:])
		d.id, d.offset, d.more = be.Uint32(d.payload[4:]), int(position&^7), position&1 != 0
		d.protocol, d.payload = Protocol(d.payload[0]), d.payload[extensionLength:]
	}
	return d, true
}

// skipOptions passes over IPv6 options headers, and reports whether they were whole.
func (d *datagram) skipOptions() bool {
	for d.to.Is6() && (d.protocol == hopByHop || d.protocol == destinationOptions) {
		if len(d.payload) < extensionLength || len(d.payload) < extensionLength*(1+int(d.payload[1])) {
			return false
		}
		d.protocol, d.payload = Protocol(d.payload[0]), d.payload[extensionLength*(1+int(d.payload[1])):]
	}
	return true
}
