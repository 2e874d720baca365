package policy

import (
	"errors"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/throughline/throughline/controlplane/policy/labelindex"
	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// set is one AddressSet, as it should be and as it is.
type set struct {
	name string
	// uses counts the policies that want the set, and the stored objects that cite it.
	uses int
	// query is nil until a policy or the stored set has told it.
	query     *policyapi.Query
	selectors []labelindex.Selector
	ranges    []netip.Prefix
	// pods are those that contribute members.
	pods map[*pod]bool

	stored reconcile.Object
	// holds is sorted. Intact means that the stored set is readable, and has the query that its name promises.
	holds  []policyapi.Member
	intact bool
}

func (s *set) key() reconcile.Key { return reconcile.Key{Kind: setKind, Name: s.name} }

func (s *set) has(m policyapi.Member) bool {
	_, found := slices.BinarySearchFunc(s.holds, m, policyapi.Member.Compare)
	return found
}

// changeSet forgets the set once it is neither used nor stored.
func (p *Planner) changeSet(name string, query *policyapi.Query, change func(*set)) {
	s := p.sets[name]
	if s == nil {
		s = &set{name: name, pods: map[*pod]bool{}}
		p.sets[name] = s
	}
	if s.query == nil && query != nil && s.compile(*query) == nil {
		p.dirty[s.key()] = true
		p.track(s)
	}
	change(s)
	if s.uses == 0 && s.stored == nil {
		p.untrack(s)
		delete(p.sets, name)
	}
}

func (p *Planner) use(name string, more int, query *policyapi.Query) {
	p.changeSet(name, query, func(s *set) {
		if s.uses == 0 || s.uses+more == 0 {
			p.dirty[s.key()] = true
		}
		s.uses += more
	})
}

func (s *set) compile(query policyapi.Query) error {
	var selectors []labelindex.Selector
	var ranges []netip.Prefix
	for _, peer := range query.Peers {
		if peer.CIDR != "" {
			b, err := parseBlock(peer.CIDR, peer.Except)
			if err != nil {
				return err
			}
			ranges = append(ranges, b.ranges()...)
			continue
		}
		namespaces, err1 := labels.Parse(peer.Namespaces)
		pods, err2 := labels.Parse(peer.Pods)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		selectors = append(selectors, labelindex.Selector{Namespaces: namespaces, Pods: pods})
	}
	s.query, s.selectors, s.ranges = &query, selectors, ranges
	return nil
}

// observeSet learns the query from the stored set too, so that one which only a stored object cites stays current.
func (p *Planner) observeSet(name string, after reconcile.Object) {
	var query *policyapi.Query
	var holds []policyapi.Member
	if after != nil {
		spec, err1 := policyapi.Spec[policyapi.AddressSet](after)
		members, err2 := policyapi.ParseMembers(spec.Members)
		if err1 == nil && err2 == nil && setName(spec.Query) == name {
			query, holds = &spec.Query, members
		}
	}
	p.changeSet(name, query, func(s *set) {
		s.stored, s.holds, s.intact, p.dirty[s.key()] = after, holds, query != nil, true
	})
}

// membersOf returns what the pod contributes to the set.
func (s *set) membersOf(pod *pod) (members []policyapi.Member) {
	var port uint16
	if s.query.PortName != "" {
		if port = pod.Port(s.query.Protocol, s.query.PortName); port == 0 {
			return nil
		}
	}
	selected := slices.ContainsFunc(s.selectors, func(sel labelindex.Selector) bool {
		return sel.Namespaces.Matches(pod.namespace.labels) && sel.Pods.Matches(pod.Labels)
	})
	for _, addr := range pod.Addrs {
		if selected || port != 0 && slices.ContainsFunc(s.ranges, func(r netip.Prefix) bool { return r.Contains(addr) }) {
			members = append(members, policyapi.One(addr, port))
		}
	}
	return members
}

func (p *Planner) planSet(key reconcile.Key) []reconcile.Write {
	s := p.sets[key.Name]
	switch {
	case s != nil && s.uses == 0:
		return deletion(policyapi.AddressSets, s.stored)
	case s == nil || s.query == nil:
		return nil
	}
	wanted := map[policyapi.Member]bool{}
	for pod := range s.pods {
		for _, m := range pod.sets[s] {
			wanted[m] = true
		}
	}
	if s.query.PortName == "" {
		for _, r := range s.ranges {
			wanted[policyapi.Member{Prefix: r}] = true
		}
	}
	for _, m := range s.holds {
		if !wanted[m] && p.awaited(m.Prefix.Addr(), s) {
			wanted[m], p.waiting[key] = true, true
		}
	}
	members := slices.SortedFunc(maps.Keys(wanted), policyapi.Member.Compare)
	if s.intact && slices.Equal(members, s.holds) {
		return nil
	}
	spec := policyapi.AddressSet{Query: *s.query}
	for _, m := range members {
		spec.Members = append(spec.Members, m.String())
	}
	return []reconcile.Write{policyapi.Put(policyapi.AddressSets, s.name, s.stored, spec)}
}

// awaited reports whether another stored set still lacks the pod that has the address. Until it is
// there the pod stays in the set that it leaves, or a flow that both sets allow would break.
func (p *Planner) awaited(addr netip.Addr, leaving *set) bool {
	for pod := range p.byAddress[addr] {
		for s, members := range pod.sets {
			if s != leaving && s.uses > 0 && s.stored != nil && slices.ContainsFunc(members, func(m policyapi.Member) bool { return !s.has(m) }) {
				return true
			}
		}
	}
	return false
}
