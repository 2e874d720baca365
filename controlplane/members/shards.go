package members

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
)

// shardSize is the most members in one slice.
const shardSize = 100

// chooseFamily gives IPv4 only if some member has it and none has IPv6. While
// no member has any address, the family stays, so that draining recreates no shard.
func chooseFamily(members []Member, present discoveryv1.AddressType) discoveryv1.AddressType {
	for _, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv6, discoveryv1.AddressTypeIPv4} {
		if slices.ContainsFunc(members, func(m Member) bool { return m.address(family).IsValid() }) {
			return family
		}
	}
	if present == discoveryv1.AddressTypeIPv4 {
		return present
	}
	return discoveryv1.AddressTypeIPv6
}

// place divides the members among as few shards as hold them, given what each of those shards has now. Every
// shard but the last is full. A member stays where it is, unless it leaves the last shards to fill a gap in
// an earlier one. So one member's change touches at most two shards, and writing them in order loses nobody.
func place(members map[string]bool, present [][]string) [][]string {
	unplaced, shards := maps.Clone(members), make([][]string, len(present))
	for i, names := range present {
		for _, name := range names {
			if unplaced[name] && len(shards[i]) < shardSize {
				shards[i] = append(shards[i], name)
				delete(unplaced, name)
			}
		}
	}
	waiting := slices.Sorted(maps.Keys(unplaced))
	for i := range shards {
		n := min(shardSize-len(shards[i]), len(waiting))
		shards[i], waiting = append(shards[i], waiting[:n]...), waiting[n:]
		for last := len(shards) - 1; last > i; last-- {
			kept := max(len(shards[last])-(shardSize-len(shards[i])), 0)
			shards[i], shards[last] = append(shards[i], shards[last][kept:]...), shards[last][:kept]
		}
		slices.Sort(shards[i])
	}
	return shards
}
