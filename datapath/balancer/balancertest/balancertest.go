// Package balancertest puts made-up packets through a balancer's real program.
//
// Its Go API is not promised.
package balancertest

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/datapath/balancer"
)

// Load loads a balancer until the test ends.
func Load(t testing.TB, c balancer.Config) *balancer.Balancer {
	t.Helper()
	b, err := balancer.Load(c)
	if err != nil {
		t.Fatalf("%v (this test needs root)", err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// Packet is a TCP segment or a UDP datagram. A segment without SYN has ACK.
type Packet struct {
	From, To netip.AddrPort
	Protocol balancer.Protocol
	SYN, FIN bool
}

// Layers returns the packet's IP header and its transport header.
func (p Packet) Layers() []gopacket.SerializableLayer {
	ip := IP(p.From.Addr(), p.To.Addr(), layers.IPProtocol(p.Protocol))
	if p.Protocol == balancer.UDP {
		return []gopacket.SerializableLayer{ip, &layers.UDP{SrcPort: layers.UDPPort(p.From.Port()), DstPort: layers.UDPPort(p.To.Port())}}
	}
	return []gopacket.SerializableLayer{ip, &layers.TCP{SrcPort: layers.TCPPort(p.From.Port()), DstPort: layers.TCPPort(p.To.Port()), SYN: p.SYN, FIN: p.FIN, ACK: !p.SYN}}
}

// IP returns a header of the addresses' family.
func IP(from, to netip.Addr, next layers.IPProtocol) gopacket.SerializableLayer {
	if to.Is4() {
		return &layers.IPv4{Version: 4, TTL: 64, Protocol: next, SrcIP: from.AsSlice(), DstIP: to.AsSlice()}
	}
	return &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: next, SrcIP: from.AsSlice(), DstIP: to.AsSlice()}
}

// Frame wraps an IP header and what follows it in an Ethernet header. It leaves checksums out.
func Frame(t testing.TB, packet ...gopacket.SerializableLayer) []byte {
	t.Helper()
	ethernet := &layers.Ethernet{SrcMAC: []byte{2, 0xc, 0, 0, 0, 0}, DstMAC: []byte{2, 0xb, 0, 0, 0, 0}, EthernetType: layers.EthernetTypeIPv4}
	if packet[0].LayerType() == layers.LayerTypeIPv6 {
		ethernet.EthernetType = layers.EthernetTypeIPv6
	}
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, append([]gopacket.SerializableLayer{ethernet}, packet...)...); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

// Forward returns the node that the frame goes to. It must be forwarded, with nothing changed but the Ethernet addresses.
func Forward(t testing.TB, b *balancer.Balancer, frame []byte) balancer.MAC {
	t.Helper()
	verdict, out, err := b.Run(frame)
	if err != nil || verdict != balancer.Forwarded {
		t.Fatalf("verdict %d and error %v for % x", verdict, err, frame)
	}
	if !bytes.Equal(out[12:], frame[12:]) || !bytes.Equal(out[6:12], frame[:6]) {
		t.Fatalf("% x came out as % x", frame, out)
	}
	return balancer.MAC(out[:6])
}

// Through is Forward for the packet.
func (p Packet) Through(t testing.TB, b *balancer.Balancer) balancer.MAC {
	t.Helper()
	return Forward(t, b, Frame(t, p.Layers()...))
}
