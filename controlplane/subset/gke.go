package subset

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
)

// GKE selects as kubernetes/ingress-gce does at revision acbcf5d66dd9.
//
// Zones take their share in ascending order of size, so the largest gets what
// does not divide evenly, and loses it when another zone outgrows it. A zone
// over its share keeps its smallest names. Free places go to the candidates
// with the smallest SHA-256 of "<node>:<salt>".
type GKE struct{}

// Name implements Strategy.
func (GKE) Name() string { return "gke" }

// Handover implements Strategy.
func (GKE) Handover() Handover { return Simultaneous }

// Select implements Strategy.
func (GKE) Select(r Request) Zones {
	zones := r.Nodes.Zones()
	slices.SortStableFunc(zones, func(a, b string) int { return cmp.Compare(len(r.Nodes.In(a)), len(r.Nodes.In(b))) })

	chosen := make(Zones, len(zones))
	unspent := max(r.Limit, 0)
	for i, name := range zones {
		nodes, quota := r.Nodes.In(name), unspent/(len(zones)-i)
		// Repeats stay until the end: a node listed twice takes two places.
		members := r.survivors(name)
		switch {
		case len(nodes) < quota:
			members = append(members[:0], nodes...)
		case len(members) >= quota:
			members = members[:quota]
		default:
			members = append(members, smallestDigests(nodes, members, r.Salt, quota-len(members))...)
		}
		unspent -= len(members)
		chosen[name] = sortedSet(members)
	}
	return chosen
}

// smallestDigests returns the first n nodes in order of salted digest, leaving out those taken.
func smallestDigests(nodes, taken []string, salt string, n int) []string {
	type digested struct {
		sum  [sha256.Size]byte
		node string
	}
	free := make([]digested, 0, len(nodes))
	var text []byte
	for _, node := range nodes {
		if !contains(taken, node) {
			text = append(append(append(text[:0], node...), ':'), salt...)
			free = append(free, digested{sha256.Sum256(text), node})
		}
	}
	slices.SortFunc(free, func(a, b digested) int { return bytes.Compare(a.sum[:], b.sum[:]) })
	names := make([]string, n)
	for i := range names {
		names[i] = free[i].node
	}
	return names
}
