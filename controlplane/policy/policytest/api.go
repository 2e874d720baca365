// Package policytest has what the tests of network policy share: an API whose events come when
// a test says, and generators of clusters. It is not a promised API.
package policytest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/internal/plannertest"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// API stores objects by kind and by "namespace/name". They pass through JSON, as they do in a cluster.
type API struct {
	objects   map[string]map[string]reconcile.Object
	version   int
	processes []*Process
	// Writes lists what planners have written. Refuse, if set, may fail a write, and Written sees each that was made.
	Writes  []reconcile.Write
	Refuse  func(reconcile.Write) error
	Written func()
}

// NewAPI returns an empty API.
func NewAPI() *API { return &API{objects: map[string]map[string]reconcile.Object{}} }

func keyOf(o reconcile.Object) string { return o.GetNamespace() + "/" + o.GetName() }

// Object converts anything that has the JSON of an object.
func Object(value any) reconcile.Object {
	text, err := json.Marshal(value)
	o := &unstructured.Unstructured{}
	if err == nil {
		err = o.UnmarshalJSON(text)
	}
	if err != nil {
		panic(err)
	}
	return o
}

// Get returns an object, or nil.
func (a *API) Get(kind, key string) reconcile.Object { return a.objects[kind][key] }

// List returns the objects of a kind, in order.
func (a *API) List(kind string) (all []reconcile.Object) {
	for _, key := range slices.Sorted(maps.Keys(a.objects[kind])) {
		all = append(all, a.objects[kind][key])
	}
	return all
}

// Put creates or replaces an object.
func (a *API) Put(value any) reconcile.Object {
	o := Object(value)
	if a.objects[o.GetKind()] == nil {
		a.objects[o.GetKind()] = map[string]reconcile.Object{}
	}
	a.version++
	o.SetResourceVersion(strconv.Itoa(a.version))
	o.SetUID(types.UID(o.GetResourceVersion()))
	if last := a.Get(o.GetKind(), keyOf(o)); last != nil {
		o.SetUID(last.GetUID())
	}
	a.objects[o.GetKind()][keyOf(o)] = o
	a.announce(event{o, false})
	return o
}

// Delete deletes an object, if it exists.
func (a *API) Delete(kind, key string) {
	if last := a.Get(kind, key); last != nil {
		delete(a.objects[kind], key)
		a.version++
		last = last.DeepCopy()
		last.SetResourceVersion(strconv.Itoa(a.version))
		a.announce(event{last, true})
	}
}

// Write implements reconcile.Client.
func (a *API) Write(_ context.Context, w reconcile.Write) (stored reconcile.Object, err error) {
	last := a.Get(w.Resource.Kind, keyOf(w.Object))
	if a.Refuse != nil {
		err = a.Refuse(w)
	}
	switch {
	case err != nil:
		return nil, err
	case (last == nil) != (w.Verb == reconcile.Create), last != nil && last.GetResourceVersion() != w.Object.GetResourceVersion():
		return nil, fmt.Errorf("%s is not as the writer thinks", keyOf(w.Object))
	case w.Verb == reconcile.Delete:
		a.Delete(w.Resource.Kind, keyOf(w.Object))
	default:
		stored = a.Put(w.Object)
	}
	a.Writes = append(a.Writes, w)
	if a.Written != nil {
		a.Written()
	}
	return stored, nil
}

type event struct {
	object  reconcile.Object
	deleted bool
}

func selects(r reconcile.Resource, o reconcile.Object) bool {
	path, value, _ := strings.Cut(r.Fields, "=")
	found, _, _ := unstructured.NestedString(o.Object, strings.Split(path, ".")...)
	return o.GetKind() == r.Kind && found == value
}

func (a *API) announce(e event) {
	for _, p := range a.processes {
		for r, queue := range p.queues {
			if selects(r, e.object) {
				p.queues[r] = append(queue, e)
			}
		}
	}
}

// Process is one start of a planner. It gets no event, and does nothing, until it is told to.
type Process struct {
	*reconcile.Reconciler
	Resources []reconcile.Resource
	api       *API
	stepper   *plannertest.Stepper
	// queues has an entry for each resource that has been listed.
	queues map[reconcile.Resource][]event
}

// Start starts a planner.
func (a *API) Start(planner reconcile.Planner) *Process {
	p := &Process{Reconciler: reconcile.NewReconciler(planner, a), Resources: planner.Resources(), api: a, queues: map[reconcile.Resource][]event{}}
	p.stepper = plannertest.NewStepper(p.Controller())
	a.processes = append(a.processes, p)
	return p
}

// Stop ends the process.
func (p *Process) Stop() {
	p.api.processes = slices.DeleteFunc(p.api.processes, func(other *Process) bool { return other == p })
}

// Deliver lists the resource the first time, and from then on delivers up to n of its events.
func (p *Process) Deliver(r reconcile.Resource, n int) {
	queue, listed := p.queues[r]
	if !listed {
		p.stepper.List(r, slices.DeleteFunc(p.api.List(r.Kind), func(o reconcile.Object) bool { return !selects(r, o) }), strconv.Itoa(p.api.version))
	}
	n = min(n, len(queue))
	p.queues[r] = queue[n:]
	for _, e := range queue[:n] {
		p.stepper.Event(r, e.object, e.deleted)
	}
}

// Work runs one round, in which every retry is due.
func (p *Process) Work() []error { return p.stepper.Step(time.Hour) }

// BacksOff reports whether the last round left a retry for later.
func (p *Process) BacksOff() bool { return p.stepper.Next.After(p.stepper.Now()) }

// maxRounds is more than any planner needs whose writes succeed.
const maxRounds = 20

// Settle delivers everything but the late resources, and works until nothing is left to do.
func (p *Process) Settle(late ...reconcile.Resource) error {
	prompt := slices.DeleteFunc(slices.Clone(p.Resources), func(r reconcile.Resource) bool {
		return slices.ContainsFunc(late, func(l reconcile.Resource) bool { return l.Kind == r.Kind })
	})
	var failed []error
	for range maxRounds {
		for _, r := range prompt {
			p.Deliver(r, len(p.queues[r]))
		}
		failed = p.Work()
		if p.stepper.Next.IsZero() && !slices.ContainsFunc(prompt, func(r reconcile.Resource) bool { return len(p.queues[r]) > 0 }) {
			return nil
		}
	}
	return fmt.Errorf("still at work after %d rounds: %v", maxRounds, failed)
}
