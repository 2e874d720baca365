// Package network builds nodes, pods and outside hosts as network namespaces.
// Nodes and outside hosts share a bridge; each pod has a point-to-point link to
// its node. Every neighbour is static and nothing leads to the machine's own
// network, so that a packet is lost only where the target loses it.
//
// It is part of the testbed's machinery and is not a promised API.
package network

import (
	"encoding/binary"
	"net/netip"
)

// Range is one purpose's addresses: an IPv4 prefix and an IPv6 one.
type Range [2]netip.Prefix

func newRange(v4, v6 string) Range {
	return Range{netip.MustParsePrefix(v4), netip.MustParsePrefix(v6)}
}

// The address plan, within 198.18.0.0/15 and 2001:db8::/32.
var (
	// Segment is the bridge's. It holds the next four.
	Segment     = newRange("198.18.0.0/22", "2001:db8::/64")
	nodes       = newRange("198.18.0.0/24", "2001:db8::/112")
	gateways    = newRange("198.18.1.0/24", "2001:db8::1:0/112")
	outsiders   = newRange("198.18.2.0/24", "2001:db8::2:0/112")
	secondaries = newRange("198.18.3.0/24", "2001:db8::3:0/112")

	LoadBalancers = newRange("198.18.16.0/20", "2001:db8:16::/112")
	ExternalIPs   = newRange("198.18.32.0/20", "2001:db8:32::/112")
	ClusterIPs    = newRange("198.18.64.0/18", "2001:db8:64::/112")
	Pods          = newRange("198.19.0.0/16", "2001:db8:19::/48")
)

// maxHosts is the most hosts of one kind in a /24.
const maxHosts = 250

// Addr returns the range's nth address in a family: 0 for IPv4, 1 for IPv6.
func (r Range) Addr(family, n int) netip.Addr {
	bytes := r[family].Addr().AsSlice()
	last := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(last, binary.BigEndian.Uint32(last)+uint32(n))
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

// podsOf returns the nth node's part of Pods.
func podsOf(n int) Range {
	v4, v6 := Pods[0].Addr().As4(), Pods[1].Addr().As16()
	v4[2], v6[7] = byte(n), byte(n)
	return Range{netip.PrefixFrom(netip.AddrFrom4(v4), 24), netip.PrefixFrom(netip.AddrFrom16(v6), 64)}
}
