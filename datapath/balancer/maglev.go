package balancer

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// maxMembers is the most members of one Service, with room for a handover at the largest subset.
const maxMembers = 6000

// tableSize returns a prime that gives each of n members at least 64 slots, up
// to 1,023 members. It has few values, since a new size moves every slot.
func tableSize(n int) int {
	switch {
	case n <= 63:
		return 4093
	case n <= 511:
		return 32749
	default:
		return 65521
	}
}

// maglev fills a lookup table as in Eisenbud et al., "Maglev: A Fast and
// Reliable Software Network Load Balancer", NSDI 2016: the nodes take turns to
// claim the next free slot of their own permutation. Their order does not matter.
func maglev(seed uint64, nodes []MAC, size int) []MAC {
	if len(nodes) == 0 {
		return nil
	}
	nodes = slices.SortedFunc(slices.Values(nodes), MAC.compare)
	next, skip := make([]int, len(nodes)), make([]int, len(nodes))
	for i, node := range nodes {
		hash := rand.NewPCG(seed, binary.BigEndian.Uint64(append(node[:], 0, 0)))
		next[i], skip[i] = int(hash.Uint64()%uint64(size)), 1+int(hash.Uint64()%uint64(size-1))
	}
	table, taken := make([]MAC, size), make([]bool, size)
	for turn := range size {
		i := turn % len(nodes)
		for taken[next[i]] { // ends, because the size is prime and a slot is free
			if next[i] += skip[i]; next[i] >= size {
				next[i] -= size
			}
		}
		table[next[i]], taken[next[i]] = nodes[i], true
	}
	return table
}

// MAC is an Ethernet address.
type MAC [6]byte

func (m MAC) compare(n MAC) int { return bytes.Compare(m[:], n[:]) }
