package cloud

import (
	"encoding/json"
	"path"
	"slices"
	"sort"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/service"
)

// Model knows the balancers. It is the service.Path of the flows through them.
type Model struct {
	*oracle.Record
	services *service.Model
	// states are by balancer, and balancers has the name of each Service's.
	states    map[string][]balancer
	balancers map[string]string
	across    map[acrossQuestion]*service.Expectation
	health    map[healthQuestion]health
}

// New adds the balancers to the Services' model, if the timeline has a cloud.
func New(services *service.Model) *Model {
	m := &Model{
		Record: services.Record, services: services, states: map[string][]balancer{}, balancers: map[string]string{},
		across: map[acrossQuestion]*service.Expectation{}, health: map[healthQuestion]health{},
	}
	if m.H.Timeline.Cloud != nil {
		m.ReadQuietly(path.Dir(history.BalancerVersion), history.BalancerKind, m.addBalancer)
		services.Paths = append(services.Paths, m)
	}
	return m
}

// balancer is one version of a cloud's load balancer.
type balancer struct {
	At         history.Time
	Exists     bool
	healthPort uint16
	// Zones has the zone of each member.
	Zones   map[string]string
	members map[string]history.Member
}

func (m *Model) addBalancer(o history.Object) error {
	var b history.Balancer
	if !o.Deleted {
		if err := json.Unmarshal(o.Body, &b); err != nil {
			return err
		}
	}
	r := balancer{At: o.At, Exists: !o.Deleted, healthPort: b.HealthPort, Zones: map[string]string{}, members: map[string]history.Member{}}
	for _, g := range b.Groups {
		for _, member := range g.Members {
			r.Zones[member.Node], r.members[member.Node] = g.Zone, member
		}
	}
	m.states[o.Name] = append(m.states[o.Name], r)
	if b.Service != "" {
		m.balancers[b.Service] = o.Name
	}
	return nil
}

// versions returns the versions of the Service's balancer during the span. There
// is at least one, since before its first version a balancer is one that does not exist.
func (m *Model) versions(service string, span oracle.Span) []balancer {
	all := m.states[m.balancers[service]]
	upTo := func(t history.Time) int { return sort.Search(len(all), func(i int) bool { return all[i].At > t }) }
	if first := upTo(span.From); first > 0 {
		return all[first-1 : max(upTo(span.To), first)]
	}
	return append([]balancer{{}}, all[:upTo(span.To)]...)
}

// presence reports whether the node is a member in some of the states, and in all.
func presence(states []balancer, node string) (ever, always bool) {
	has := func(r balancer) bool { return r.Zones[node] != "" }
	return slices.ContainsFunc(states, has), !slices.ContainsFunc(states, func(r balancer) bool { return !has(r) })
}

// Down reports whether, by the scenario's own doing, no change can reach the balancers.
func (m *Model) Down(t history.Time) bool {
	return slices.ContainsFunc(m.H.Faults, func(f history.Fault) bool { return f.Host == history.CloudHost && f.Start <= t && t < f.End })
}
