package policy

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/policy/labelindex"
	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/multimap"
)

// cluster has the pods and namespaces, indexed both ways: from a pod to its sets, and from a selector to its pods.
type cluster struct {
	namespaces       map[string]*namespace
	namespacesByTerm multimap.Map[labelindex.Term, *namespace]
	byAddress        multimap.Map[netip.Addr, *pod]
	selectors        *labelindex.Index[*set]
}

func newCluster() cluster {
	return cluster{
		namespaces: map[string]*namespace{}, namespacesByTerm: multimap.Map[labelindex.Term, *namespace]{},
		byAddress: multimap.Map[netip.Addr, *pod]{}, selectors: labelindex.New[*set](),
	}
}

// namespace is known while it has pods or an object, since the events of the two come in any order.
type namespace struct {
	labels     labels.Set
	exists     bool
	pods       map[string]*pod
	podsByTerm multimap.Map[labelindex.Term, *pod]
}

type pod struct {
	*policyapi.Pod
	namespace *namespace
	// sets has what the pod contributes to each of its sets.
	sets map[*set][]policyapi.Member
}

// Examined counts the selectors that pods have been tried against, as a measure of work.
func (c *cluster) Examined() int { return c.selectors.Examined }

func (c *cluster) changeNamespace(name string, change func(*namespace)) {
	n := c.namespaces[name]
	if n == nil {
		n = &namespace{pods: map[string]*pod{}, podsByTerm: multimap.Map[labelindex.Term, *pod]{}}
		c.namespaces[name] = n
		c.relabel(n, labelindex.Named(name))
	}
	change(n)
	if !n.exists && len(n.pods) == 0 {
		c.relabel(n, nil)
		delete(c.namespaces, name)
	}
}

// relabel files the namespace under its new labels, or with none nowhere.
func (c *cluster) relabel(n *namespace, set labels.Set) {
	for _, term := range labelindex.Terms(n.labels) {
		c.namespacesByTerm.Remove(term, n)
	}
	n.labels = set
	if set != nil {
		for _, term := range labelindex.Terms(set) {
			c.namespacesByTerm.Add(term, n)
		}
	}
}

func (p *Planner) observeNamespace(name string, after reconcile.Object) {
	set := labelindex.Named(name)
	if after != nil {
		set = labels.Merge(after.GetLabels(), set)
	}
	p.changeNamespace(name, func(n *namespace) {
		n.exists = after != nil
		if maps.Equal(set, n.labels) {
			return
		}
		p.relabel(n, set)
		for _, pod := range n.pods {
			p.place(pod, p.selectors.Find(n.labels, pod.Labels))
		}
	})
}

func (p *Planner) observePod(name types.NamespacedName, after *policyapi.Pod) {
	p.changeNamespace(name.Namespace, func(n *namespace) {
		known := n.pods[name.Name]
		if known == nil {
			known = &pod{namespace: n, sets: map[*set][]policyapi.Member{}}
		}
		if known.Equal(after) {
			return
		}
		if known.Pod != nil {
			p.file(known, n.podsByTerm.Remove, p.byAddress.Remove)
		}
		known.Pod = after
		if after == nil {
			delete(n.pods, name.Name)
			p.place(known, nil)
			return
		}
		n.pods[name.Name] = known
		p.file(known, n.podsByTerm.Add, p.byAddress.Add)
		p.place(known, p.selectors.Find(n.labels, after.Labels))
	})
}

func (*cluster) file(pod *pod, byTerm func(labelindex.Term, *pod), byAddress func(netip.Addr, *pod)) {
	for _, term := range labelindex.Terms(pod.Labels) {
		byTerm(term, pod)
	}
	for _, addr := range pod.Addrs {
		byAddress(addr, pod)
	}
}

// place takes the pod out of every set but the candidates.
func (p *Planner) place(pod *pod, candidates map[*set]bool) {
	for s := range pod.sets {
		if !candidates[s] {
			p.contribute(pod, s, nil)
		}
	}
	for s := range candidates {
		p.contribute(pod, s, s.membersOf(pod))
	}
}

func (p *Planner) contribute(pod *pod, s *set, members []policyapi.Member) {
	if slices.Equal(pod.sets[s], members) {
		return
	}
	p.dirty[s.key()] = true
	if len(members) > 0 {
		pod.sets[s], s.pods[pod] = members, true
	} else {
		delete(pod.sets, s)
		delete(s.pods, pod)
	}
}

// track finds a new set's pods, and files it so that pods find it from now on.
func (p *Planner) track(s *set) {
	selectors := s.selectors
	// No label tells whether a pod is in a block, which matters only for the number of its named port.
	if s.query.PortName != "" && len(s.ranges) > 0 {
		selectors = []labelindex.Selector{{Namespaces: labels.Everything(), Pods: labels.Everything()}}
	}
	for _, selector := range selectors {
		p.selectors.Add(s, selector)
		for _, n := range candidates(p.namespacesByTerm, selector.Namespaces) {
			for _, pod := range candidates(n.podsByTerm, selector.Pods) {
				p.contribute(pod, s, s.membersOf(pod))
			}
		}
	}
}

func (p *Planner) untrack(s *set) {
	p.selectors.Remove(s)
	for pod := range s.pods {
		delete(pod.sets, s)
	}
}

// candidates returns those that meet the selector's rarest demand, in no order.
func candidates[T comparable](byTerm multimap.Map[labelindex.Term, T], selector labels.Selector) (all []T) {
	count := func(terms []labelindex.Term) (n int) {
		for _, term := range terms {
			n += len(byTerm[term])
		}
		return n
	}
	for _, term := range slices.MinFunc(labelindex.Demands(selector), func(a, b []labelindex.Term) int { return count(a) - count(b) }) {
		all = slices.AppendSeq(all, maps.Keys(byTerm[term]))
	}
	return all
}
