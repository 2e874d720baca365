package service

import (
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Model tells what flows may see.
type Model struct {
	*oracle.Record
	Paths []Path
	// Filter is nil where there is none.
	Filter Filter

	known   map[question]*Expectation
	settled map[flowStart]history.Time
}

// Path is a way to backends that another subject decides on.
type Path interface {
	Carries(*history.Flow) bool
	// Expect and Handlers are those of the Model, for the flows that it carries.
	Expect(*history.Flow, oracle.Span) *Expectation
	Handlers(*history.Flow) []string
	// Judge leaves what it has to say of a probe in the judge's findings.
	Judge(*Judge, *history.Probe, oracle.Span)
}

// Filter is a subject that forbids some of the traffic which Services would deliver.
type Filter interface {
	// Narrow takes from an expectation what is forbidden, and sets its Permits.
	Narrow(*Query, *Expectation)
	// Rule is the one that forbidden traffic breaks, from the query's client to the backend.
	Rule(q *Query, backend netip.AddrPort) *rules.Rule
}

type question struct {
	from            string
	to              timeline.Destination
	addr            netip.AddrPort
	since, upToWhen int
}

// New returns a model with no paths and no filter.
func New(record *oracle.Record) *Model {
	return &Model{Record: record, known: map[question]*Expectation{}, settled: map[flowStart]history.Time{}}
}

// pathOf is nil for a flow that goes straight to a node's Services.
func (m *Model) pathOf(f *history.Flow) Path {
	for _, path := range m.Paths {
		if path.Carries(f) {
			return path
		}
	}
	return nil
}

// Expect returns what the flow may see during the span, in which a target may
// act on any mix of the objects' versions. The caller must not change it.
func (m *Model) Expect(f *history.Flow, span oracle.Span) *Expectation {
	if path := m.pathOf(f); path != nil {
		return path.Expect(f, span)
	}
	return m.expect(f, f.To.Protocol, span)
}

func (m *Model) expect(f *history.Flow, protocol timeline.Protocol, span oracle.Span) *Expectation {
	q := question{from: f.From, to: f.To, addr: f.Addr, since: m.Epoch(span.From), upToWhen: m.Epoch(span.To)}
	q.to.Protocol = protocol
	if m.known[q] == nil {
		m.known[q] = m.Query(f, protocol, span).derive()
	}
	return m.known[q]
}

// WasBackend reports whether the backend could take the flow's new connections at some moment up to the given one.
func (m *Model) WasBackend(f *history.Flow, backend netip.AddrPort, until history.Time) bool {
	return slices.ContainsFunc(m.Changes[:m.Epoch(until)], func(t history.Time) bool { return m.Expect(f, oracle.At(t)).New[backend] })
}

// Handlers returns the nodes whose targets may translate or filter the flow's packets.
func (m *Model) Handlers(f *history.Flow) []string {
	from, path := m.Hosts[f.From], m.pathOf(f)
	switch {
	case f.To.Via == timeline.Direct:
		return []string{from.Node, m.Hosts[f.To.Pod].Node}
	case m.Filter != nil: // a backend may turn up on any node
		return m.H.Timeline.Nodes
	case path != nil:
		return path.Handlers(f)
	case f.To.Via == timeline.ExternalIP && from.Kind != history.Outside && m.Has(timeline.FeatureSocketBalancing):
		return m.H.Timeline.Nodes // the network may bring it to any
	case f.To.Node == "" || f.To.Node == from.Node:
		return []string{from.Node}
	case from.Kind == history.Outside:
		return []string{f.To.Node}
	}
	return []string{f.To.Node, from.Node}
}
