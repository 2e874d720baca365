package expect

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// gateways holds the objects that decide where a Gateway sends traffic.
type gateways struct{}

// routes is what a Gateway may do with a flow.
type routes struct{}

// routing is what a flow has met at a Gateway.
type routing struct{}

func ofGateways(history.Object) bool       { return false }
func (*gateways) add(history.Object) error { return nil }
func (routes) same(routes) bool            { return true }

// routed reports whether the flow goes through a Gateway.
func routed(f *history.Flow) bool { return f.To.Via == timeline.Gateway }

func (m *Model) gatewayHandlers(*history.Flow) []string { return m.h.Timeline.Nodes }

func (m *Model) throughGateway(f *history.Flow, span Span) *Expectation {
	return m.expect(f, f.To.Protocol, span)
}

func (j *Judge) nextRouted(p *history.Probe, span Span) []Finding { return j.nextPlain(p, span) }
