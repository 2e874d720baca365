package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/datapath/internal/plan"
)

const ethernetLength = 14

// packet describes a frame. Tests compare what a program wrote with a frame
// built from scratch, which checks every checksum.
type packet struct {
	protocol plan.Protocol
	src, dst netip.AddrPort
	// flags are TCP's, as in "SA". For SCTP, "S" is an INIT chunk and "R" an ABORT.
	flags    string
	seq, ack uint32
	payload  []byte
	// options adds IPv4 options, or two IPv6 extension headers.
	options, noChecksum bool
}

func (p packet) String() string {
	return fmt.Sprintf("%s %s > %s [%s] %d bytes", p.protocol, p.src, p.dst, p.flags, len(p.payload))
}

func (p packet) with(flags string) packet {
	p.flags = flags
	return p
}

func (p packet) between(src, dst netip.AddrPort) packet {
	p.src, p.dst = src, dst
	return p
}

// answer is an ordinary packet in the other direction.
func (p packet) answer() packet { return p.between(p.dst, p.src).with("A") }

func serialize(all ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, all...); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

func pseudoHeader(src, dst netip.Addr) gopacket.NetworkLayer {
	if src.Is4() {
		return &layers.IPv4{SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
	}
	return &layers.IPv6{SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
}

func (p packet) transport() []byte {
	has := func(flag byte) bool { return bytes.IndexByte([]byte(p.flags), flag) >= 0 }
	pseudo := pseudoHeader(p.src.Addr(), p.dst.Addr())
	switch p.protocol {
	case plan.TCP:
		tcp := &layers.TCP{
			SrcPort: layers.TCPPort(p.src.Port()), DstPort: layers.TCPPort(p.dst.Port()), Seq: p.seq, Ack: p.ack,
			SYN: has('S'), ACK: has('A'), FIN: has('F'), RST: has('R'),
		}
		_ = tcp.SetNetworkLayerForChecksum(pseudo) // it takes both families
		return serialize(tcp, gopacket.Payload(p.payload))
	case plan.UDP:
		udp := &layers.UDP{SrcPort: layers.UDPPort(p.src.Port()), DstPort: layers.UDPPort(p.dst.Port())}
		_ = udp.SetNetworkLayerForChecksum(pseudo) // it takes both families
		datagram := serialize(udp, gopacket.Payload(p.payload))
		if p.noChecksum {
			clear(datagram[6:8])
		}
		return datagram
	default:
		kind := map[string]layers.SCTPChunkType{"S": layers.SCTPChunkTypeInit, "R": layers.SCTPChunkTypeAbort}[p.flags]
		chunk := binary.BigEndian.AppendUint16([]byte{byte(kind), 0}, uint16(4+len(p.payload)))
		sctp := &layers.SCTP{SrcPort: layers.SCTPPort(p.src.Port()), DstPort: layers.SCTPPort(p.dst.Port()), VerificationTag: p.seq}
		return serialize(sctp, gopacket.Payload(append(chunk, p.payload...)))
	}
}

// envelope describes an IP header.
type envelope struct {
	src, dst netip.Addr
	protocol layers.IPProtocol
	options  bool
	// id is zero unless the packet is a fragment.
	id, offset uint16
	more       bool
}

func (e envelope) wrap(content []byte) []byte {
	ethernet := make([]byte, ethernetLength)
	if e.src.Is4() {
		ip := &layers.IPv4{Version: 4, TTL: 64, Protocol: e.protocol, SrcIP: e.src.AsSlice(), DstIP: e.dst.AsSlice(), Id: e.id, FragOffset: e.offset / 8}
		if e.more {
			ip.Flags = layers.IPv4MoreFragments
		} else if e.id == 0 && len(content) < 500 {
			ip.Flags = layers.IPv4DontFragment
		}
		if e.options {
			ip.Options = slices.Repeat([]layers.IPv4Option{{OptionType: 1, OptionLength: 1}}, 8)
		}
		binary.BigEndian.PutUint16(ethernet[12:], uint16(layers.EthernetTypeIPv4))
		return append(ethernet, serialize(ip, gopacket.Payload(content))...)
	}
	next := e.protocol
	prepend := func(kind layers.IPProtocol, rest ...byte) {
		content, next = slices.Concat([]byte{byte(next)}, rest, content), kind
	}
	if e.id != 0 {
		prepend(layers.IPProtocolIPv6Fragment, 0, byte(e.offset>>8), byte(e.offset)|encodeBool(e.more), 0, 0, byte(e.id>>8), byte(e.id))
	}
	if e.options {
		prepend(layers.IPProtocolIPv6Destination, append([]byte{1, 1, 12}, make([]byte, 12)...)...)
		prepend(layers.IPProtocolIPv6HopByHop, 0, 1, 4, 0, 0, 0, 0)
	}
	ip := &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: next, SrcIP: net.IP(e.src.AsSlice()), DstIP: e.dst.AsSlice()}
	binary.BigEndian.PutUint16(ethernet[12:], uint16(layers.EthernetTypeIPv6))
	return append(ethernet, serialize(ip, gopacket.Payload(content))...)
}

func (p packet) envelope() envelope {
	return envelope{src: p.src.Addr(), dst: p.dst.Addr(), protocol: layers.IPProtocol(p.protocol), options: p.options}
}

func (p packet) frame() []byte { return p.envelope().wrap(p.transport()) }

// transportOffset is where the transport header starts in the frame.
func (p packet) transportOffset() int { return len(p.frame()) - len(p.transport()) }

// fragments cuts the packet into pieces of a size that is a multiple of eight.
func (p packet) fragments(id uint16, size int) (frames [][]byte) {
	e, whole := p.envelope(), p.transport()
	e.id = id
	for piece := range slices.Chunk(whole, size) {
		e.more = int(e.offset)+len(piece) < len(whole)
		frames = append(frames, e.wrap(piece))
		e.offset += uint16(len(piece))
	}
	return frames
}

// unreachable is the ICMP error that from sends about the first bytes of the packet.
func (p packet) unreachable(from netip.Addr, quoted int) []byte {
	quote := p.frame()[ethernetLength:]
	quote = quote[:min(quoted, len(quote))]
	e := envelope{src: from, dst: p.src.Addr(), protocol: layers.IPProtocolICMPv4}
	if from.Is4() {
		code := layers.CreateICMPv4TypeCode(layers.ICMPv4TypeDestinationUnreachable, layers.ICMPv4CodePort)
		return e.wrap(serialize(&layers.ICMPv4{TypeCode: code}, gopacket.Payload(quote)))
	}
	e.protocol = layers.IPProtocolICMPv6
	icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(layers.ICMPv6TypeDestinationUnreachable, layers.ICMPv6CodePortUnreachable)}
	_ = icmp.SetNetworkLayerForChecksum(pseudoHeader(from, e.dst)) // it takes both families
	return e.wrap(serialize(icmp, gopacket.Payload(append(make([]byte, 4), quote...))))
}

// as returns the packet with the addresses and ports that a frame of its shape has.
func (p packet) as(frame []byte) packet {
	start, size := ethernetLength+8, 16
	if p.src.Addr().Is4() {
		start, size = ethernetLength+12, 4
	}
	src, _ := netip.AddrFromSlice(frame[start : start+size])
	dst, _ := netip.AddrFromSlice(frame[start+size : start+2*size])
	ports := frame[p.transportOffset():]
	return p.between(netip.AddrPortFrom(src, binary.BigEndian.Uint16(ports)), netip.AddrPortFrom(dst, binary.BigEndian.Uint16(ports[2:])))
}
