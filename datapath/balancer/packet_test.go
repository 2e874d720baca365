package balancer_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/datapath/balancer/balancertest"
)

const ethernetLength = 14

// followers sends, for each of 40 flows, a frame that must go to the flow's node, though the hash now points elsewhere.
func followers(t *testing.T, protocol balancer.Protocol, frames func(balancertest.Packet) [][]byte) {
	t.Helper()
	r := newRig(t, balancer.Config{}, upTo(8)...)
	nodes := r.send(protocol, 40)
	r.must(r.Put(service(upTo(50)...)))
	for i, want := range nodes {
		for _, frame := range frames(packet(protocol, i)) {
			if got := balancertest.Forward(t, r.Balancer, frame); got != want {
				t.Errorf("flow %d is on %v, but % x went to %v", i, want, frame, got)
			}
		}
	}
}

func fragment(t *testing.T, p balancertest.Packet, offset uint16) []byte {
	t.Helper()
	all := p.Layers()
	if offset > 0 {
		all[1] = gopacket.Payload("the rest")
	}
	switch ip := all[0].(type) {
	case *layers.IPv4:
		ip.Id, ip.FragOffset, ip.Flags = p.From.Port(), offset, layers.IPv4MoreFragments
	case *layers.IPv6:
		header := &layers.IPv6Fragment{NextHeader: ip.NextHeader, FragmentOffset: offset, MoreFragments: true, Identification: uint32(p.From.Port())}
		ip.NextHeader, all = layers.IPProtocolIPv6Fragment, []gopacket.SerializableLayer{ip, header, all[1]}
	}
	return balancertest.Frame(t, all...)
}

func TestFragmentsFollowTheFirst(t *testing.T) {
	followers(t, balancer.UDP, func(p balancertest.Packet) [][]byte { return [][]byte{fragment(t, p, 0), fragment(t, p, 1)} })
	r := newRig(t, balancer.Config{}, 1)
	if got := r.verdict(fragment(t, packet(balancer.UDP, 0), 1)); got != balancer.Passed || r.counters().StrayFragments != 1 {
		t.Errorf("a fragment without a first: verdict %d, %+v", got, r.counters())
	}
}

func TestAnICMPErrorGoesToTheNodeThatAnswered(t *testing.T) {
	followers(t, balancer.TCP, func(p balancertest.Packet) [][]byte {
		answer := balancertest.Frame(t, balancertest.Packet{From: p.To, To: p.From, Protocol: p.Protocol}.Layers()...)[ethernetLength:]
		protocol, tooBig := layers.IPProtocolICMPv6, []byte{2, 0, 0, 0, 0, 0, 5, 0}
		if p.To.Addr().Is4() {
			protocol, tooBig[0], tooBig[1] = layers.IPProtocolICMPv4, 3, 4
		}
		return [][]byte{balancertest.Frame(t, balancertest.IP(p.From.Addr().Next(), p.To.Addr(), protocol), gopacket.Payload(append(tooBig, answer...)))}
	})
}

func TestOptionsAndExtensionHeadersAreSkipped(t *testing.T) {
	followers(t, balancer.TCP, func(p balancertest.Packet) [][]byte {
		all := p.Layers()
		switch ip := all[0].(type) {
		case *layers.IPv4:
			ip.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}
		case *layers.IPv6:
			padding := gopacket.Payload{byte(ip.NextHeader), 0, 1, 4, 0, 0, 0, 0}
			ip.NextHeader, all = layers.IPProtocolIPv6Destination, []gopacket.SerializableLayer{ip, padding, all[1]}
		}
		return [][]byte{balancertest.Frame(t, all...)}
	})
}

func TestWhatIsForNoFrontendIsLeftToTheHost(t *testing.T) {
	r := newRig(t, balancer.Config{}, 1)
	edited := func(family int, edit func([]byte) []byte) []byte {
		return edit(balancertest.Frame(t, packet(balancer.TCP, family).Layers()...))
	}
	set := func(at int, value byte) func([]byte) []byte {
		return func(frame []byte) []byte { frame[at] = value; return frame }
	}
	for name, frame := range map[string][]byte{
		"ARP":                edited(0, func(f []byte) []byte { binary.BigEndian.PutUint16(f[12:], 0x0806); return f }),
		"multicast":          edited(0, set(0, 1)),
		"short IPv4 header":  edited(0, set(ethernetLength, 0x44)),
		"SCTP":               edited(0, set(ethernetLength+9, 132)),
		"another address":    edited(0, set(ethernetLength+19, 9)),
		"another port":       edited(0, set(ethernetLength+23, 54)),
		"truncated IPv4 TCP": edited(0, func(f []byte) []byte { return f[:ethernetLength+39] }),
		"truncated IPv6":     edited(1, func(f []byte) []byte { return f[:ethernetLength+42] }),
		"IPv4-mapped in IPv6": edited(1, func(f []byte) []byte {
			mapped := addrs[0].Addr().As16()
			copy(f[ethernetLength+24:], mapped[:])
			return f
		}),
	} {
		if verdict, out, err := r.Run(frame); verdict != balancer.Passed || !bytes.Equal(out, frame) || err != nil {
			t.Errorf("%s: verdict %d, error %v", name, verdict, err)
		}
	}
}
