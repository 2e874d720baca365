package cloud

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

// A flow through the cloud's balancer is judged twice: the balancer must send
// each probe to a node that it may, and that node must then treat the probe as
// if the client were routed by way of it.

// Carries implements service.Path. It reports whether the flow goes through the balancer, and has not been narrowed to one node.
func (m *Model) Carries(f *history.Flow) bool {
	return f.To.Node == "" && m.H.Timeline.Balanced(f.Flow)
}

// Handlers implements service.Path.
func (m *Model) Handlers(*history.Flow) []string { return m.H.Timeline.Nodes }

func serviceOf(f *history.Flow) string { return timeline.Namespace + "/" + f.To.Service }

// byWayOf returns the flow as one that enters the cluster at the node.
func byWayOf(f *history.Flow, node string) *history.Flow {
	narrowed := &history.Flow{Flow: f.Flow, Client: f.Client, Addr: f.Addr}
	narrowed.To.Node = node
	return narrowed
}

// health is what a node's health check may give during a span.
type health struct{ mayPass, mayFail bool }

type healthQuestion struct {
	name, node      string
	since, upToWhen int
}

func (m *Model) healthOf(name, node string, span oracle.Span) health {
	q := healthQuestion{name, node, m.Epoch(span.From), m.Epoch(span.To)}
	h, known := m.health[q]
	if !known {
		h = m.deriveHealth(name, node, span)
		m.health[q] = h
	}
	return h
}

func (m *Model) deriveHealth(name, node string, span oracle.Span) (h health) {
	host, exists := m.Hosts[node]
	if !exists {
		return health{mayFail: true}
	}
	for _, t := range m.Services.Moments(span) {
		switch s := m.Services.At(name, t); {
		case !hasBalancer(s):
			h = health{true, true}
		case !isLocal(s):
			h.mayPass = true
		default:
			for _, family := range s.Spec.IPFamilies {
				to := timeline.Destination{Via: timeline.HealthCheck, Service: s.Name, Node: node, Family: timeline.Family(family), Protocol: timeline.TCP}
				e := m.services.Expect(&history.Flow{Flow: timeline.Flow{From: node, To: to}, Addr: netip.AddrPortFrom(host.Addrs[0], uint16(s.Spec.HealthCheckNodePort))}, span)
				h = health{h.mayPass || e.MayBeHealthy, h.mayFail || e.MayBeUnhealthy || e.MayFail}
			}
		}
	}
	for _, f := range m.H.Faults {
		if f.Kind == history.Partitioned && f.Host == node && f.Start <= span.To && f.End > span.From {
			h = health{h.mayPass && (f.Start > span.From || f.End <= span.To), true}
		}
	}
	return h
}

// reliable returns the nodes that were members, and had to pass their health check, throughout the span.
func (m *Model) reliable(name string, span oracle.Span) []string {
	states := m.versions(name, span)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(states[0].Zones)), func(node string) bool {
		_, always := presence(states, node)
		return !always || m.healthOf(name, node, span).mayFail
	})
}

type acrossQuestion struct {
	from                  string
	to                    timeline.Destination
	addr                  netip.AddrPort
	since, upToWhen       int
	firstState, lastState history.Time
}

// Expect implements service.Path. It is what the flow may see by way of any member.
func (m *Model) Expect(f *history.Flow, span oracle.Span) *service.Expectation {
	name := serviceOf(f)
	states := m.versions(name, span)
	q := acrossQuestion{f.From, f.To, f.Addr, m.Epoch(span.From), m.Epoch(span.To), states[0].At, states[len(states)-1].At}
	if e := m.across[q]; e != nil {
		return e
	}
	usable := entries{}
	e := &service.Expectation{New: oracle.Set{}, Eligible: oracle.Set{}, MayStay: oracle.Set{}, Detail: usable}
	reliable := m.reliable(name, span)
	for _, r := range states {
		served := false
		for node := range r.Zones {
			if _, exists := m.Hosts[node]; !exists {
				continue
			}
			theirs := m.services.Expect(byWayOf(f, node), span)
			e.New.Add(theirs.New)
			e.MayStay.Add(theirs.MayStay)
			if slices.Contains(reliable, node) {
				e.Eligible.Add(theirs.Eligible)
			}
			usable[node] = m.healthOf(name, node, span).mayPass
			e.KeepsSource, e.MaySkew, served = e.KeepsSource || theirs.KeepsSource, e.MaySkew || theirs.MaySkew, served || !theirs.MayFail
		}
		e.MayFail = e.MayFail || !served
	}
	m.across[q] = e
	return e
}

// entries has the members that a balancer may use for a flow, and whether each may be healthy.
type entries map[string]bool

func (e entries) Same(other service.Detail) bool { return maps.Equal(e, other.(entries)) }
func (e entries) Choices() int                   { return len(e) }
