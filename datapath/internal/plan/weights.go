package plan

import (
	"net/netip"
	"slices"
)

// Refusal is the backend of a slot whose flows are refused.
var Refusal = Backend{Addr: netip.AddrPortFrom(netip.IPv4Unspecified(), 0)}

// fewestSlots keeps the error below 1% for weights that cannot be met exactly, though each of 16 shares gets a slot.
const fewestSlots = 2048

// Share is a pool that takes a part of the new flows. With no active backend, it refuses them.
type Share struct {
	Pool
	Weight uint64
}

// Weighted joins shares into one pool, in which each active backend is listed in proportion to its part.
func Weighted(shares []Share) Pool {
	shares = slices.DeleteFunc(slices.Clone(shares), func(s Share) bool { return s.Weight == 0 })
	if !slices.ContainsFunc(shares, func(s Share) bool { return len(s.Active) > 0 }) {
		return Pool{}
	}
	for i := range shares {
		if len(shares[i].Active) == 0 {
			shares[i].Active = []Backend{Refusal}
		}
	}
	var pool Pool
	copies := map[netip.AddrPort]int{}
	for i, slots := range apportion(shares) {
		active := shares[i].Active
		for slot := range int(slots) {
			copies[active[slot%len(active)].Addr]++
		}
		// A share with fewer slots than backends leaves the others their flows.
		used := min(int(slots), len(active))
		pool.Active, pool.Draining = append(pool.Active, active[:used]...), slices.Concat(pool.Draining, active[used:], shares[i].Draining)
	}
	pool = pool.Normalized()
	var repeated []Backend
	for _, b := range pool.Active {
		repeated = append(repeated, slices.Repeat([]Backend{b}, copies[b.Addr])...)
	}
	pool.Active = repeated
	return pool
}

// apportion returns each share's number of slots: the fewest that are exact, if those are few enough.
func apportion(shares []Share) []uint64 {
	var backends, total uint64
	for _, s := range shares {
		backends, total = backends+uint64(len(s.Active)), total+s.Weight
	}
	budget := max(fewestSlots, 2*backends)
	if slots := exactSlots(shares, budget); slots != nil {
		return slots
	}
	slots := make([]uint64, len(shares))
	for i, s := range shares {
		slots[i] = max((s.Weight*budget+total/2)/total, 1)
	}
	return slots
}

func exactSlots(shares []Share, budget uint64) []uint64 {
	var unit, sum uint64
	for _, s := range shares {
		unit = gcd(unit, s.Weight)
	}
	// Scale is the least factor that makes each share's slots a multiple of its backends.
	scale := uint64(1)
	for _, s := range shares {
		n := uint64(len(s.Active))
		n /= gcd(n, s.Weight/unit)
		if scale *= n / gcd(n, scale); scale > budget {
			return nil
		}
	}
	slots := make([]uint64, len(shares))
	for i, s := range shares {
		slots[i] = s.Weight / unit * scale
		if sum += slots[i]; sum > budget {
			return nil
		}
	}
	return slots
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
