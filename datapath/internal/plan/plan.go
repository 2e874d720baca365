package plan

import (
	"cmp"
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

// protocols are the forms that an entry at one address and port can take.
var protocols = [...]Protocol{Any, TCP, UDP, SCTP}

// Put creates or replaces one entry.
type Put struct {
	Frontend Frontend
	Entry    Entry
	// Succeeds lists the entries of the other keying whose flows this one takes
	// over. They are still there when it is written, and are deleted afterwards.
	Succeeds []Frontend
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
	desired := Table{}
	for addr, winners := range resolve(claims) {
		if keying == Blind || keying == KeepAny && keepsAny(addr, winners, actual) {
			desired[Frontend{addr, Any}] = merge(winners)
			continue
		}
		for _, c := range winners {
			desired[c.Frontend] = c.Entry
		}
	}
	var w Writes
	for _, f := range slices.SortedFunc(maps.Keys(desired), Frontend.Compare) {
		if old, exists := actual[f]; !exists || !old.Equal(desired[f]) {
			w.Puts = append(w.Puts, Put{Frontend: f, Entry: desired[f], Succeeds: otherForms(f, actual)})
		}
	}
	for f := range actual {
		if _, wanted := desired[f]; !wanted {
			w.Deletes = append(w.Deletes, f)
		}
	}
	slices.SortFunc(w.Deletes, Frontend.Compare)
	return w
}

// resolve picks one claim for each frontend, and groups them by address and port, strongest first.
func resolve(claims []Claim) map[netip.AddrPort][]Claim {
	ranked := slices.Clone(claims)
	slices.SortStableFunc(ranked, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Entry.Kind, b.Entry.Kind), a.Created.Compare(b.Created),
			cmp.Compare(a.Entry.Owner.Name, b.Entry.Owner.Name), a.Frontend.Compare(b.Frontend))
	})
	winners := map[netip.AddrPort][]Claim{}
	for _, c := range ranked {
		others := winners[c.Frontend.Addr]
		if !slices.ContainsFunc(others, func(o Claim) bool { return o.Frontend == c.Frontend }) {
			winners[c.Frontend.Addr] = append(others, c)
		}
	}
	return winners
}

// keepsAny reports whether an Any entry still has its owner, and no migration away from it has begun.
func keepsAny(addr netip.AddrPort, winners []Claim, actual Table) bool {
	blind := Frontend{addr, Any}
	old, exists := actual[blind]
	return exists && len(otherForms(blind, actual)) == 0 &&
		slices.ContainsFunc(winners, func(c Claim) bool { return c.Entry.Owner == old.Owner })
}

func otherForms(f Frontend, actual Table) (forms []Frontend) {
	for _, p := range protocols {
		other := Frontend{f.Addr, p}
		if _, exists := actual[other]; exists && (p == Any) != (f.Protocol == Any) {
			forms = append(forms, other)
		}
	}
	return forms
}

// merge makes one entry of several protocols' claims. It allows whatever any of
// them does, so that no flow loses its backend.
func merge(claims []Claim) Entry {
	merged := claims[0].Entry
	for _, c := range claims[1:] {
		merged.Inside, merged.Outside = merged.Inside.union(c.Entry.Inside), merged.Outside.union(c.Entry.Outside)
		if merged.Sources.Restricted && c.Entry.Sources.Restricted {
			merged.Sources = Only(slices.Concat(merged.Sources.Ranges, c.Entry.Sources.Ranges)...)
		} else {
			merged.Sources = Sources{}
		}
	}
	return merged
}

func (p Pool) union(other Pool) Pool {
	return Pool{
		Active: slices.Concat(p.Active, other.Active), Draining: slices.Concat(p.Draining, other.Draining),
		Local: p.Local && other.Local, Silent: p.Silent || other.Silent,
	}.Normalized()
}

// Inexpressible lists, by owner, the addresses at which protocols are treated differently, which Blind cannot do.
func Inexpressible(table Table) map[string][]netip.AddrPort {
	found := map[string][]netip.AddrPort{}
	for _, f := range slices.SortedFunc(maps.Keys(table), Frontend.Compare) {
		entry := table[f]
		differs := slices.ContainsFunc(otherForms(Frontend{f.Addr, Any}, table), func(other Frontend) bool {
			return !table[other].behavesAs(entry)
		})
		if name := entry.Owner.Name; f.Protocol != Any && differs && !slices.Contains(found[name], f.Addr) {
			found[name] = append(found[name], f.Addr)
		}
	}
	return found
}
