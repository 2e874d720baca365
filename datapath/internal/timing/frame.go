package timing

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// Segment is a TCP segment over either family.
type Segment struct {
	From, To netip.AddrPort
	SYN, ACK bool
}

// Frame returns the segment on its way to a device, with as much payload as makes FrameSize.
func (s Segment) Frame(device net.HardwareAddr) ([]byte, error) {
	const ethernetAndTCP = 14 + 20
	from, to := s.From.Addr().AsSlice(), s.To.Addr().AsSlice()
	ethernet := &layers.Ethernet{SrcMAC: net.HardwareAddr{2, 0xc, 0, 0, 0, 0}, DstMAC: device, EthernetType: layers.EthernetTypeIPv4}
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = &layers.IPv4{Version: 4, TTL: 64, Flags: layers.IPv4DontFragment, Protocol: layers.IPProtocolTCP, SrcIP: from, DstIP: to}
	payload := FrameSize - ethernetAndTCP - 20
	if s.To.Addr().Is6() {
		ip = &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: layers.IPProtocolTCP, SrcIP: from, DstIP: to}
		ethernet.EthernetType, payload = layers.EthernetTypeIPv6, FrameSize-ethernetAndTCP-40
	}
	tcp := &layers.TCP{SrcPort: layers.TCPPort(s.From.Port()), DstPort: layers.TCPPort(s.To.Port()), SYN: s.SYN, ACK: s.ACK}
	_ = tcp.SetNetworkLayerForChecksum(ip) // it takes both families
	buffer := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true},
		ethernet, ip, tcp, make(gopacket.Payload, payload))
	return buffer.Bytes(), err
}

// Parse reads the segment in a frame.
func Parse(frame []byte) (Segment, error) {
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy)
	tcp, found := packet.TransportLayer().(*layers.TCP)
	if !found {
		return Segment{}, fmt.Errorf("the frame %x holds no TCP segment", frame)
	}
	at := func(host gopacket.Endpoint, port layers.TCPPort) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(host.Raw())
		return netip.AddrPortFrom(addr, uint16(port))
	}
	from, to := packet.NetworkLayer().NetworkFlow().Endpoints()
	return Segment{at(from, tcp.SrcPort), at(to, tcp.DstPort), tcp.SYN, tcp.ACK}, nil
}
