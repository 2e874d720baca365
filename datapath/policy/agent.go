package policy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/policy/internal/filter"
)

// Taint is the key of the taint that keeps pods off a node until its agent has done its first sync.
const Taint = policyapi.Group + "/not-ready"

// The kinds of key, which sort in the order in which a round must take them. A peer that moves from one set
// to another is in both before it is in neither, and nothing is removed before what replaces it is in force.
const (
	growKind   = "1 additions to"
	podKind    = "2 pod"
	shrinkKind = "3 removals from"
	fileKind   = "4 file of"
	syncKind   = "5 first sync"
)

var syncKey = reconcile.Key{Kind: syncKind}

// Agent is one start of the node's side, as a reconcile.Planner.
type Agent struct {
	node  string
	log   *slog.Logger
	nodes reconcile.Resource
	self  reconcile.Object

	view
	maps   *mirror
	folder *folder

	// complete means that the controller's marker exists. Without it, the objects are no whole picture.
	complete bool
	// started means that every resource has been listed.
	started bool
	// owed has the keys whose work is not done, and dirty collects those for one Observe to return.
	owed, dirty map[reconcile.Key]bool
	// tried has the addresses whose last plan has not been carried out.
	tried  map[netip.Addr]bool
	synced atomic.Bool
}

func newAgent(node string, f *filter.Filter, disk disk, log *slog.Logger) (*Agent, error) {
	a := &Agent{node: node, log: log, nodes: reconcile.Nodes.Where("metadata.name", node), view: newView(), owed: map[reconcile.Key]bool{}, tried: map[netip.Addr]bool{}}
	var err error
	if a.maps, err = newMirror(f); err != nil {
		return nil, err
	}
	a.folder, err = openFolder(disk)
	return a, err
}

// Synced reports whether the first full sync is done. It is safe for concurrent use.
func (a *Agent) Synced() bool { return a.synced.Load() }

// Examined counts the selectors that pods have been tried against, as a measure of work.
func (a *Agent) Examined() int { return a.selectors.Examined }

// Resources implements reconcile.Planner.
func (a *Agent) Resources() []reconcile.Resource {
	return []reconcile.Resource{reconcile.Pods.Where("spec.nodeName", a.node), a.nodes, policyapi.AddressSets, policyapi.SharedPolicies}
}

// collect returns the keys that a change has touched.
func (a *Agent) collect(change func()) []reconcile.Key {
	a.dirty = map[reconcile.Key]bool{}
	change()
	for addr := range a.unclaimed {
		a.touch(podKind, addr.String())
	}
	maps.Copy(a.owed, a.dirty)
	if !a.Synced() {
		a.dirty[syncKey] = true
	}
	return slices.Collect(maps.Keys(a.dirty))
}

func (a *Agent) touch(kind, name string) { a.dirty[reconcile.Key{Kind: kind, Name: name}] = true }

// Start implements reconcile.Starter. All that the last agent left is looked at again.
func (a *Agent) Start() []reconcile.Key {
	a.started = true
	return a.collect(func() {
		for addr, subject := range a.maps.Subjects {
			a.touch(podKind, addr.String())
			if subject.Unclaimed {
				a.unclaimed[addr] = true
			}
		}
		for name := range a.folder.digests {
			a.touch(fileKind, name)
		}
	})
}

// Observe implements reconcile.Planner.
func (a *Agent) Observe(r reconcile.Resource, before, after reconcile.Object) []reconcile.Key {
	either := cmp.Or(after, before)
	keys := a.collect(func() {
		switch name := either.GetName(); {
		case r == a.nodes:
			a.self = after
		case r == policyapi.AddressSets:
			a.observeSet(name, after)
		case r != policyapi.SharedPolicies:
			a.observePod(either.GetNamespace(), name, after)
		case name == policyapi.Marker:
			a.complete = after != nil
			maps.Copy(a.dirty, a.owed)
		default:
			a.observeObject(name, after)
		}
	})
	if r == a.nodes {
		return append(keys, syncKey)
	}
	return keys
}

// SetRoutes takes in the device that leads to each address which has one to itself. It returns the keys to plan again.
func (a *Agent) SetRoutes(routes map[netip.Addr]int) []reconcile.Key {
	return a.collect(func() {
		for _, some := range []map[netip.Addr]int{routes, a.routes} {
			for addr := range some {
				if routes[addr] == a.routes[addr] {
					continue
				}
				if _, listed := a.maps.Subjects[addr]; listed || len(a.byAddress[addr]) > 0 {
					a.touch(podKind, addr.String())
				}
				if routes[addr] != 0 && len(a.starting) > 0 {
					a.unclaimed[addr] = true
				}
			}
		}
		a.routes = maps.Clone(routes)
	})
}

// Plan implements reconcile.Planner. All its writes are local, but for the one that lifts the taint.
func (a *Agent) Plan(key reconcile.Key, _ time.Time) []reconcile.Write {
	if !a.complete {
		return nil
	}
	var steps []func() error
	switch key.Kind {
	case growKind, shrinkKind:
		steps = a.planSet(key)
	case podKind:
		steps = a.planPod(netip.MustParseAddr(key.Name))
	case fileKind:
		steps = a.planFile(key.Name)
	default:
		return a.planSync()
	}
	return local(append(steps, func() error {
		delete(a.owed, key)
		return nil
	})...)
}

func local(steps ...func() error) []reconcile.Write {
	writes := make([]reconcile.Write, len(steps))
	for i, step := range steps {
		writes[i].Do = step
	}
	return writes
}

// failing is a step that has its key tried again, at a falling rate.
func failing(err error) func() error { return func() error { return err } }

// planSync ends the first sync, removes what no key knows of, and then lifts the taint.
func (a *Agent) planSync() (writes []reconcile.Write) {
	if !a.Synced() {
		if len(a.owed) > 0 {
			return local(failing(fmt.Errorf("waiting for %d pods, sets and files", len(a.owed))))
		}
		writes = local(a.maps.Settle, a.maps.prune, a.maps.releaseDevices, a.folder.removeLeftovers, func() error {
			a.synced.Store(true)
			a.log.Info("enforcing network policy")
			return nil
		})
	}
	if a.self == nil {
		return writes
	}
	taints, _, _ := unstructured.NestedSlice(a.self.Object, "spec", "taints")
	others := slices.DeleteFunc(slices.Clone(taints), func(taint any) bool {
		fields, _ := taint.(map[string]any)
		return fields["key"] == Taint
	})
	if len(others) == len(taints) {
		return writes
	}
	node := a.self.DeepCopy()
	if err := unstructured.SetNestedSlice(node.Object, others, "spec", "taints"); err != nil {
		return append(writes, local(failing(err))...)
	}
	return append(writes, reconcile.Write{Verb: reconcile.Update, Resource: a.nodes, Object: node})
}

var errUnsettled = errors.New("it stays until every pod has its new rules")

func (a *Agent) planFile(name string) []func() error {
	if len(a.selected[name]) == 0 {
		if _, exists := a.folder.digests[name]; !exists {
			return nil
		}
		for key := range a.owed {
			if key.Kind == podKind {
				return []func() error{failing(errUnsettled)}
			}
		}
		return []func() error{func() error { return a.folder.remove(name) }}
	}
	file, err := a.render(name)
	if err != nil {
		return []func() error{failing(err)}
	}
	return []func() error{func() error { return a.folder.put(file.withUsers(a.usersOf(name))) }}
}
