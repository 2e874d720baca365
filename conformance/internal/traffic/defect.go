package traffic

import (
	"encoding/binary"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// defect spoils a sound UDP packet so that no host may deliver it.
type defect struct {
	name  string
	spoil func(ip, udp []byte) []byte
}

const ipv4Header, ipv6Header = 20, 40

var commonDefects = []defect{
	{"a wrong UDP checksum", func(ip, udp []byte) []byte {
		// Zero would mean that there is none, and 0xffff equals it.
		sum := binary.BigEndian.Uint16(udp[6:])
		binary.BigEndian.PutUint16(udp[6:], 0x1234+sum&1^1)
		return ip
	}},
	{"fewer bytes than its IP header says", func(ip, _ []byte) []byte { return ip[:len(ip)-8] }},
	{"a UDP length beyond its end", func(ip, udp []byte) []byte {
		binary.BigEndian.PutUint16(udp[4:], uint16(len(udp)+8))
		return ip
	}},
	{"a UDP length shorter than the header", func(ip, udp []byte) []byte {
		binary.BigEndian.PutUint16(udp[4:], 4)
		return ip
	}},
}

var ipv4Defects = append([]defect{
	{"a wrong IP header checksum", func(ip, _ []byte) []byte {
		ip[10] ^= 0x10
		return ip
	}},
	{"an IP header shorter than the minimum", func(ip, _ []byte) []byte {
		ip[0] = 0x44
		return resum(ip)
	}},
	{"more fragments that never follow", func(ip, _ []byte) []byte {
		ip[6] |= 0x20
		return resum(ip)
	}},
}, commonDefects...)

var ipv6Defects = append([]defect{
	{"a zero UDP checksum, which IPv6 forbids", func(ip, udp []byte) []byte {
		clear(udp[6:8])
		return ip
	}},
}, commonDefects...)

func resum(ip []byte) []byte {
	clear(ip[10:12])
	binary.BigEndian.PutUint16(ip[10:], gopacket.FoldChecksum(gopacket.ComputeChecksum(ip[:ipv4Header], 0)))
	return ip
}

// soundPacket returns an IP packet with one UDP datagram.
func soundPacket(from, to netip.AddrPort, payload []byte) ([]byte, error) {
	return packetOf(from, to, layers.IPProtocolUDP, &layers.UDP{SrcPort: layers.UDPPort(from.Port()), DstPort: layers.UDPPort(to.Port())}, payload)
}

// header is that of TCP or UDP.
type header interface {
	gopacket.SerializableLayer
	SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
}

func packetOf(from, to netip.AddrPort, protocol layers.IPProtocol, transport header, payload []byte) ([]byte, error) {
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: protocol, SrcIP: from.Addr().AsSlice(), DstIP: to.Addr().AsSlice()}
	if from.Addr().Is4() {
		ip = &layers.IPv4{Version: 4, TTL: 64, Id: from.Port(), Protocol: protocol, SrcIP: from.Addr().AsSlice(), DstIP: to.Addr().AsSlice()}
	}
	if err := transport.SetNetworkLayerForChecksum(ip); err != nil {
		return nil, err
	}
	buffer := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, ip, transport, gopacket.Payload(payload))
	return buffer.Bytes(), err
}

// spoil gives a sound packet the nth defect of its family, and names that.
func spoil(packet []byte, n int) ([]byte, string) {
	defects, header := ipv6Defects, ipv6Header
	if packet[0]>>4 == 4 {
		defects, header = ipv4Defects, ipv4Header
	}
	d := defects[n%len(defects)]
	return d.spoil(packet, packet[header:]), d.name
}

// sendMalformed puts a probe with a defect straight on the link.
func (f *Flow) sendMalformed(seq int) {
	// Every other round of defects borrows the last sound probe's port, and so meets a tracked flow.
	port := f.record.Probes[seq-1].SourcePort
	if seq/2/len(ipv4Defects)%2 == 1 {
		port = f.host.NextPort()
	}
	f.launch(nil, port, true)
	packet, err := soundPacket(netip.AddrPortFrom(f.record.Client, port), f.record.Addr, f.payload(seq))
	if err == nil {
		packet, f.record.Probes[seq].Defect = spoil(packet, seq/2)
		err = f.host.Inject(packet)
	}
	f.engine.Fail(err)
}
