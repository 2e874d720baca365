package plan

import (
	"maps"
	"net/netip"
	"slices"
)

// Keying is how a generation keys its entries.
type Keying uint8

// The keyings.
const (
	// Blind keys every entry by Any.
	Blind Keying = iota
	// KeepAny keys new entries by protocol, and leaves a Service that is keyed by Any as it is.
	KeepAny
	// ByProtocol keys every entry by protocol.
	ByProtocol
)

// Put creates or replaces one entry.
type Put struct {
	Frontend Frontend
	Entry    Entry
	// Succeeds lists the entries of the other keying whose flows this one takes
	// over. They are still there when it is written, and are deleted afterwards.
	Succeeds []Frontend

	// planned is where Entry came from.
	planned *Entry
}

// Writes is a plan. All puts come before any delete, and new programs go in
// between, so that the running program always finds the form that it looks for.
type Writes struct {
	Puts    []Put
	Deletes []Frontend
}

// Plan returns the writes that turn actual into what the claims ask for. It may be
// given part of a node, so long as no address and port is split.
func Plan(keying Keying, claims []Claim, actual Table) Writes {
	all := sitesOf(actual)
	for i := range claims {
		all.at(claims[i].Frontend.Addr).add("", &claims[i])
	}
	return planSites(keying, slices.Collect(maps.Values(all)))
}

// planSites sorts the sites, and so the writes, by frontend.
func planSites(keying Keying, all []*site) Writes {
	slices.SortFunc(all, func(a, b *site) int { return a.addr.Compare(b.addr) })
	w := Writes{Puts: make([]Put, 0, len(all))}
	for _, s := range all {
		desired := s.desired(keying)
		for _, f := range desired {
			if old := s.entry(f.protocol); old == nil || !old.Equal(*f.entry) {
				w.Puts = append(w.Puts, Put{Frontend{s.addr, f.protocol}, *f.entry, s.otherForms(f.protocol), f.entry})
			} else {
				s.hold(f.protocol, f.entry) // so that the equal one can be freed
			}
		}
		for _, f := range s.actual {
			if _, wanted := slices.BinarySearchFunc(desired, f, byProtocol); !wanted {
				w.Deletes = append(w.Deletes, Frontend{s.addr, f.protocol})
			}
		}
	}
	return w
}

// desired returns the entries that the site should have, by protocol.
func (s *site) desired(keying Keying) (forms []form) {
	winners := s.winners()
	if len(winners) > 0 && (keying == Blind || keying == KeepAny && s.keepsAny(winners)) {
		return []form{{Any, merge(winners)}}
	}
	for _, c := range winners {
		forms = append(forms, form{c.Frontend.Protocol, &c.Entry})
	}
	slices.SortFunc(forms, byProtocol)
	return forms
}

// winners picks one claim for each protocol, strongest first.
func (s *site) winners() (winners []*Claim) {
	for _, c := range s.claims {
		if !slices.ContainsFunc(winners, func(o *Claim) bool { return o.Frontend == c.Frontend }) {
			winners = append(winners, c.Claim)
		}
	}
	return winners
}

// keepsAny reports whether an Any entry still has its owner, and no migration away from it has begun.
func (s *site) keepsAny(winners []*Claim) bool {
	old := s.entry(Any)
	return old != nil && len(s.otherForms(Any)) == 0 &&
		slices.ContainsFunc(winners, func(c *Claim) bool { return c.Entry.Owner == old.Owner })
}

// merge makes one entry of several protocols' claims. It allows whatever any of
// them does, so that no flow loses its backend.
func merge(claims []*Claim) *Entry {
	if len(claims) == 1 {
		return &claims[0].Entry
	}
	merged := claims[0].Entry
	for _, c := range claims[1:] {
		merged.Inside, merged.Outside = merged.Inside.union(c.Entry.Inside), merged.Outside.union(c.Entry.Outside)
		if merged.Sources.Restricted && c.Entry.Sources.Restricted {
			merged.Sources = Only(slices.Concat(merged.Sources.Ranges, c.Entry.Sources.Ranges)...)
		} else {
			merged.Sources = Sources{}
		}
	}
	return &merged
}

func (p Pool) union(other Pool) Pool {
	return Pool{
		Active: slices.Concat(p.Active, other.Active), Draining: slices.Concat(p.Draining, other.Draining),
		Local: p.Local && other.Local, Silent: p.Silent || other.Silent,
	}.Normalized()
}

// Inexpressible lists, by owner, the addresses at which protocols are treated differently, which Blind cannot do.
func Inexpressible(table Table) map[string][]netip.AddrPort {
	found, all := map[string][]netip.AddrPort{}, sitesOf(table)
	for _, f := range slices.SortedFunc(maps.Keys(table), Frontend.Compare) {
		entry := table[f]
		differs := slices.ContainsFunc(all[f.Addr].otherForms(Any), func(other Frontend) bool {
			return !table[other].behavesAs(entry)
		})
		if name := entry.Owner.Name; f.Protocol != Any && differs && !slices.Contains(found[name], f.Addr) {
			found[name] = append(found[name], f.Addr)
		}
	}
	return found
}
