package policytest

import (
	"encoding/binary"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	corev1 "k8s.io/api/core/v1"
)

// Packet describes a frame.
type Packet struct {
	Protocol corev1.Protocol
	From, To netip.AddrPort
	// Flags are TCP's, any of "SAFR". For SCTP, "S" is an INIT chunk.
	Flags string
}

// Reply is an ordinary packet in the other direction.
func (p Packet) Reply() Packet { return Packet{p.Protocol, p.To, p.From, "A"} }

// With returns the packet with other flags.
func (p Packet) With(flags string) Packet { return Packet{p.Protocol, p.From, p.To, flags} }

// Segment returns the packet's protocol number, and all that follows its IP header. Checksums are left at zero.
func (p Packet) Segment() (layers.IPProtocol, []byte) {
	segment := make([]byte, 32)
	binary.BigEndian.PutUint16(segment, p.From.Port())
	binary.BigEndian.PutUint16(segment[2:], p.To.Port())
	switch p.Protocol {
	case corev1.ProtocolTCP:
		segment[12] = 5 << 4
		for _, flag := range p.Flags {
			segment[13] |= map[rune]byte{'F': 1, 'S': 2, 'R': 4, 'A': 16}[flag]
		}
		return layers.IPProtocolTCP, segment
	case corev1.ProtocolUDP:
		segment[5] = byte(len(segment))
		return layers.IPProtocolUDP, segment
	default:
		if p.Flags == "S" {
			segment[12] = byte(layers.SCTPChunkTypeInit)
		}
		return layers.IPProtocolSCTP, segment
	}
}

// Frame returns the packet as an Ethernet frame.
func (p Packet) Frame() []byte {
	protocol, segment := p.Segment()
	return Frame(p.From.Addr(), p.To.Addr(), protocol, segment)
}

// Frame wraps any content in an IP header and an Ethernet one, whose addresses are zero.
func Frame(from, to netip.Addr, protocol layers.IPProtocol, content []byte) []byte {
	ethernet := &layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: layers.EthernetTypeIPv6}
	var ip gopacket.SerializableLayer = &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: protocol, SrcIP: from.AsSlice(), DstIP: to.AsSlice()}
	if from.Is4() {
		ethernet.EthernetType, ip = layers.EthernetTypeIPv4, &layers.IPv4{Version: 4, TTL: 64, Protocol: protocol, SrcIP: from.AsSlice(), DstIP: to.AsSlice()}
	}
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, ethernet, ip, gopacket.Payload(content)); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}
