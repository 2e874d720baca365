package subset

import (
	"cmp"
	"slices"
)

// Steady evicts a healthy member only when the limit and an even spread force it.
//
// The spread is even when no zone has two members more than a zone that has
// candidates left. Among the even spreads Steady takes one that keeps the most
// members. Within a zone it keeps and adds nodes by a rank that differs from
// Service to Service, so no name is favoured.
//
// A selection that adds no member takes time in the limit, not in the
// candidates. One that does reads one stored hash for each node of that zone.
type Steady struct{}

// Name implements Strategy.
func (Steady) Name() string { return "steady" }

// Handover implements Strategy.
func (Steady) Handover() Handover { return AttachFirst }

// share is one zone's part in a selection.
type share struct {
	zone
	name  string
	kept  []string
	quota int
}

// Select implements Strategy.
func (Steady) Select(r Request) Zones {
	salt := hashName(r.Salt)
	var shares []share
	for _, name := range r.Nodes.Zones() {
		shares = append(shares, share{zone: r.Nodes.zones[name], name: name, kept: slices.Compact(r.survivors(name))})
	}
	spread(shares, max(r.Limit, 0), salt)

	chosen := make(Zones, len(shares))
	for _, s := range shares {
		members := s.kept
		switch {
		case len(members) > s.quota:
			slices.SortFunc(members, func(a, b string) int { return rankOf(a, salt).compare(rankOf(b, salt)) })
			members = members[:s.quota]
		case len(members) < s.quota:
			members = append(members, s.best(s.quota-len(members), members, salt)...)
		}
		slices.Sort(members)
		chosen[s.name] = members
	}
	return chosen
}

// spread sets the quotas. Zones too small for an equal share give all that they
// have. The others get the same number, and what is left over goes first to
// those that would otherwise evict.
func spread(shares []share, limit int, salt uint64) {
	slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(len(a.names), len(b.names)) })
	for len(shares) > 0 && len(shares[0].names) <= limit/len(shares) {
		shares[0].quota = len(shares[0].names)
		limit -= shares[0].quota
		shares = shares[1:]
	}
	if len(shares) == 0 {
		return
	}
	level, spare := limit/len(shares), limit%len(shares)
	wouldEvict := func(s share) int { return min(max(len(s.kept)-level, 0), 1) }
	slices.SortFunc(shares, func(a, b share) int {
		return cmp.Or(wouldEvict(b)-wouldEvict(a), rankOf(a.name, salt).compare(rankOf(b.name, salt)))
	})
	for i := range shares {
		shares[i].quota = level
		if i < spare {
			shares[i].quota++
		}
	}
}

// best returns the n nodes of lowest rank that are not taken. It sorts only
// those that beat the n best so far, which are few.
func (z zone) best(n int, taken []string, salt uint64) []string {
	top := make([]rank, 0, 2*n)
	bar := ^uint64(0)
	for i, hash := range z.hashes {
		score := mix(hash ^ salt)
		if score > bar || contains(taken, z.names[i]) {
			continue
		}
		if top = append(top, rank{score, z.names[i]}); len(top) == 2*n {
			slices.SortFunc(top, rank.compare)
			top, bar = top[:n], top[n-1].score
		}
	}
	slices.SortFunc(top, rank.compare)
	names := make([]string, n)
	for i := range names {
		names[i] = top[i].name
	}
	return names
}
