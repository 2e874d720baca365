// Package expect works out, from Kubernetes semantics alone, what a flow may
// see during a span of time. The checks use it to judge probes, and the runner
// to tell when a change has come into effect.
package expect

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Span is a closed interval of a run's time.
type Span struct{ From, To history.Time }

// At is the span of one moment, in which every object has one version.
func At(t history.Time) Span { return Span{t, t} }

// Model reads a history, which may still be growing.
type Model struct {
	h        *history.History
	read     int
	services store[corev1.Service]
	slices   store[discoveryv1.EndpointSlice]
	pods     store[corev1.Pod]
	hosts    map[string]history.Host
	cloud    cloud
	gateways gateways
	policies policies

	// writes and changes are sorted times. Changes also has those of faults. Between two, nothing differs.
	writes, changes []history.Time
	known           map[question]*Expectation
	settled         map[flowStart]history.Time
}

type question struct {
	from     string
	to       timeline.Destination
	addr     netip.AddrPort
	since    int
	upToWhen int
}

// New returns the model of a history. Call [Model.Update] before asking anything.
func New(h *history.History) *Model {
	return &Model{
		h: h, services: store[corev1.Service]{}, slices: store[discoveryv1.EndpointSlice]{}, pods: store[corev1.Pod]{},
		policies: policies{store[networkPolicy]{}, store[corev1.Namespace]{}},
		hosts:    map[string]history.Host{}, known: map[question]*Expectation{}, settled: map[flowStart]history.Time{},
	}
}

// Update takes in what the history has gained.
func (m *Model) Update() error {
	for _, host := range m.h.Hosts {
		m.hosts[host.Name] = host
	}
	for ; m.read < len(m.h.Objects); m.read++ {
		o := m.h.Objects[m.read]
		if strings.HasPrefix(o.Name, timeline.ReservedPrefix) {
			continue
		}
		ofPolicy, err := m.policies.add(o)
		switch kind := o.APIVersion + " " + o.Kind; {
		case err != nil:
		case kind == "v1 Service":
			err = m.services.add(o)
		case kind == "v1 Pod":
			err = m.pods.add(o)
		case kind == "discovery.k8s.io/v1 EndpointSlice":
			err = m.slices.add(o)
		case ofGateways(o):
			err = m.gateways.add(o)
		case !ofPolicy:
			continue
		}
		if err != nil {
			return fmt.Errorf("%s %s in the history: %w", o.Kind, o.Name, err)
		}
		m.writes = append(m.writes, o.At)
	}
	m.changes = append(m.changes[:0], m.writes...)
	for _, f := range m.h.Faults {
		m.changes = append(m.changes, f.Start, f.End)
	}
	slices.Sort(m.changes)
	return m.updateCloud()
}

// Expect returns what the flow may see during the span, in which a target may
// act on any mix of the objects' versions. The caller must not change it.
func (m *Model) Expect(f *history.Flow, span Span) *Expectation {
	if routed(f) {
		return m.throughGateway(f, span)
	}
	if m.balanced(f) {
		return m.acrossMembers(f, span)
	}
	return m.expect(f, f.To.Protocol, span)
}

func (m *Model) expect(f *history.Flow, protocol timeline.Protocol, span Span) *Expectation {
	q := question{from: f.From, to: f.To, addr: f.Addr, since: m.epoch(span.From), upToWhen: m.epoch(span.To)}
	q.to.Protocol = protocol
	e := m.known[q]
	if e == nil {
		d := derivation{Model: m, question: q, span: span, client: f.Client, host: m.hosts[f.From]}
		e = d.derive()
		m.known[q] = e
	}
	return e
}

// wasBackend reports whether the backend could take the flow's new connections at some moment up to the given one.
func (m *Model) wasBackend(f *history.Flow, backend netip.AddrPort, until history.Time) bool {
	return slices.ContainsFunc(m.changes[:m.epoch(until)], func(t history.Time) bool { return m.Expect(f, At(t)).New[backend] })
}

func (m *Model) epoch(t history.Time) int {
	return sort.Search(len(m.changes), func(i int) bool { return m.changes[i] > t })
}

func (m *Model) has(f timeline.Feature) bool { return slices.Contains(m.h.Features, f) }

// Handlers returns the nodes whose targets may translate or filter the flow's packets.
func (m *Model) Handlers(f *history.Flow) []string {
	from := m.hosts[f.From]
	switch {
	case f.To.Via == timeline.Direct:
		return []string{from.Node, m.hosts[f.To.Pod].Node}
	case m.enforces(): // a backend may turn up on any node
		return m.h.Timeline.Nodes
	case routed(f):
		return m.gatewayHandlers(f)
	case m.balanced(f):
		return m.h.Timeline.Nodes
	case f.To.Node == "" || f.To.Node == from.Node:
		return []string{from.Node}
	case from.Kind == history.Outside:
		return []string{f.To.Node}
	}
	return []string{f.To.Node, from.Node}
}

// store holds every version of one kind's objects, by namespace and name.
type store[T any] map[string][]version[T]

type version[T any] struct {
	at     history.Time
	object *T // nil while there is none
}

func (s store[T]) add(o history.Object) error {
	v := version[T]{at: o.At}
	if !o.Deleted {
		v.object = new(T)
		if err := json.Unmarshal(o.Body, v.object); err != nil {
			return err
		}
	}
	key := o.Namespace + "/" + o.Name
	s[key] = append(s[key], v)
	return nil
}

// during returns, for each object that relevant accepts at some time of the
// span, all its versions in the span. The others among them are nil.
func (s store[T]) during(span Span, relevant func(*T) bool) [][]*T {
	var all [][]*T
	for _, versions := range s {
		objects, some := []*T{nil}, false
		for _, v := range versions {
			if v.at <= span.From {
				objects[0] = v.object
			} else if v.at <= span.To {
				objects = append(objects, v.object)
			}
		}
		for i, o := range objects {
			if o != nil && relevant(o) {
				some = true
			} else {
				objects[i] = nil
			}
		}
		if some {
			all = append(all, objects)
		}
	}
	return all
}
