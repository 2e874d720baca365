package plan

import (
	"cmp"
	"net/netip"
	"slices"
)

// site is one address and port, which is planned as a whole.
type site struct {
	addr netip.AddrPort
	// claims are strongest first.
	claims []sourced
	// actual is by protocol, in order. An entry that is as it was claimed shares the claim's memory.
	actual []form
	dirty  bool
}

type sourced struct {
	source string
	*Claim
}

// form is a site's entry for one protocol.
type form struct {
	protocol Protocol
	entry    *Entry
}

func byProtocol(a, b form) int { return cmp.Compare(a.protocol, b.protocol) }

// sites holds those that have a claim or an entry.
type sites map[netip.AddrPort]*site

func sitesOf(actual Table) sites {
	all := make(sites, len(actual))
	for f, entry := range actual {
		all.at(f.Addr).hold(f.Protocol, &entry)
	}
	return all
}

func (all sites) at(addr netip.AddrPort) *site {
	s := all[addr]
	if s == nil {
		s = &site{addr: addr}
		all[addr] = s
	}
	return s
}

// add puts a claim after all that are at least as strong.
func (s *site) add(source string, c *Claim) {
	i := slices.IndexFunc(s.claims, func(o sourced) bool {
		return cmp.Or(cmp.Compare(c.Entry.Kind, o.Entry.Kind), c.Created.Compare(o.Created), cmp.Compare(c.Entry.Owner.Name, o.Entry.Owner.Name),
			c.Frontend.Compare(o.Frontend), cmp.Compare(source, o.source)) < 0
	})
	if i < 0 {
		i = len(s.claims)
	}
	s.claims = slices.Insert(s.claims, i, sourced{source, c})
}

func (s *site) withdraw(source string) {
	s.claims = slices.DeleteFunc(s.claims, func(c sourced) bool { return c.source == source })
}

// entry returns what the table holds for a protocol, or nil.
func (s *site) entry(p Protocol) *Entry {
	for _, f := range s.actual {
		if f.protocol == p {
			return f.entry
		}
	}
	return nil
}

// hold records what the table holds for a protocol, which may be nil.
func (s *site) hold(p Protocol, entry *Entry) {
	s.actual = slices.DeleteFunc(s.actual, func(f form) bool { return f.protocol == p })
	if entry != nil {
		s.actual = append(s.actual, form{p, entry})
		slices.SortFunc(s.actual, byProtocol)
	}
}

// otherForms returns the entries of the other keying than the protocol's.
func (s *site) otherForms(p Protocol) (forms []Frontend) {
	for _, f := range s.actual {
		if (f.protocol == Any) != (p == Any) {
			forms = append(forms, Frontend{s.addr, f.protocol})
		}
	}
	return forms
}
