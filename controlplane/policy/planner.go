// Package policy is the controller that turns NetworkPolicies into what nodes enforce: a SharedPolicy
// for each distinct list of rules, and an AddressSet for each distinct list of peers.
//
// Nodes act on every write, so the order of writes keeps each state in between safe. A set is
// stored before it is cited, and deleted after. A policy is listed in its new place before any of its
// namespace is unlisted, and an address joins its new sets before it leaves the old.
//
// It is not a promised API.
package policy

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/multimap"
)

// The kinds of key. They sort in this order, which spares most waiting.
const (
	setKind    = "AddressSet"
	objectKind = "SharedPolicy"
	markerKind = "marker"
)

var markerKey = reconcile.Key{Kind: markerKind, Name: policyapi.Marker}

// Planner is the controller, as a reconcile.Planner.
type Planner struct {
	log *slog.Logger

	policies map[types.NamespacedName]*translation
	// rejected has the reason for each malformed policy, and kept the objects that list its last sound version.
	rejected map[types.NamespacedName]string
	kept     multimap.Map[types.NamespacedName, reconcile.Key]
	// unlisted has, by namespace, the policies that their SharedPolicy does not list yet.
	unlisted multimap.Map[string, string]
	objects  map[string]*object
	marker   reconcile.Object

	sets map[string]*set
	cluster

	// dirty collects the keys for one Observe to return. Waiting are those that put off a write until another's is done.
	dirty, waiting map[reconcile.Key]bool
}

// New returns a controller that knows no object. It logs malformed policies.
func New(log *slog.Logger) *Planner {
	return &Planner{
		log: log, policies: map[types.NamespacedName]*translation{}, rejected: map[types.NamespacedName]string{},
		unlisted: multimap.Map[string, string]{}, objects: map[string]*object{}, sets: map[string]*set{},
		kept: multimap.Map[types.NamespacedName, reconcile.Key]{}, cluster: newCluster(), waiting: map[reconcile.Key]bool{},
	}
}

// Resources implements reconcile.Planner.
func (*Planner) Resources() []reconcile.Resource {
	return []reconcile.Resource{reconcile.Namespaces, reconcile.Pods, policyapi.NetworkPolicies, policyapi.AddressSets, policyapi.SharedPolicies}
}

// Start implements reconcile.Starter: a cluster with no policy needs the marker too.
func (*Planner) Start() []reconcile.Key { return []reconcile.Key{markerKey} }

// Observe implements reconcile.Planner.
func (p *Planner) Observe(r reconcile.Resource, before, after reconcile.Object) []reconcile.Key {
	p.dirty, p.waiting = p.waiting, map[reconcile.Key]bool{}
	either := cmp.Or(after, before)
	name := types.NamespacedName{Namespace: either.GetNamespace(), Name: either.GetName()}
	switch {
	case r == reconcile.Namespaces:
		p.observeNamespace(name.Name, after)
	case r == reconcile.Pods:
		p.observePod(name, policyapi.ReadPod(after))
	case r == policyapi.NetworkPolicies:
		p.observePolicy(name, after)
	case r == policyapi.AddressSets:
		p.observeSet(name.Name, after)
	case name.Name == policyapi.Marker:
		p.marker, p.dirty[markerKey] = after, true
	default:
		p.observeObject(name.Name, after)
	}
	return slices.Collect(maps.Keys(p.dirty))
}

// Plan implements reconcile.Planner.
func (p *Planner) Plan(key reconcile.Key, _ time.Time) []reconcile.Write {
	switch key.Kind {
	case setKind:
		return p.planSet(key)
	case objectKind:
		return p.planObject(key)
	}
	return p.planMarker()
}

func (p *Planner) planMarker() []reconcile.Write {
	var wanted policyapi.SharedPolicy
	for name, reason := range p.rejected {
		wanted.Rejected = append(wanted.Rejected, policyapi.Rejection{Namespace: name.Namespace, Name: name.Name, Reason: reason})
	}
	slices.SortFunc(wanted.Rejected, func(a, b policyapi.Rejection) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if p.marker != nil {
		if stored, err := policyapi.Spec[policyapi.SharedPolicy](p.marker); err == nil && slices.Equal(stored.Rejected, wanted.Rejected) {
			return nil
		}
	} else if len(p.unlisted) > 0 {
		p.waiting[markerKey] = true
		return nil
	}
	return []reconcile.Write{policyapi.Put(policyapi.SharedPolicies, policyapi.Marker, p.marker, wanted)}
}

func deletion(r reconcile.Resource, stored reconcile.Object) []reconcile.Write {
	if stored == nil {
		return nil
	}
	return []reconcile.Write{{Verb: reconcile.Delete, Resource: r, Object: stored}}
}
