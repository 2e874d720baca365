package network

import "net/netip"

// Nth returns the range's nth address in both families.
func (r Range) Nth(n int) []netip.Addr { return []netip.Addr{r.Addr(0, n), r.Addr(1, n)} }

// NthNode returns what the plan gives the nth node, counted from 1, in both families.
func NthNode(n int) (addrs, secondary []netip.Addr, pods Range) {
	return nodes.Nth(n), secondaries.Nth(n), podsOf(n)
}

// NthOutside returns the addresses of the nth outside host, counted from 1.
func NthOutside(n int) []netip.Addr { return outsiders.Nth(n) }
