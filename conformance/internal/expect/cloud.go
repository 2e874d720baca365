package expect

import (
	"encoding/json"
	"fmt"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
)

// Roster is one version of a cloud's load balancer.
type Roster struct {
	At         history.Time
	Exists     bool
	healthPort uint16
	// Zones has the zone of each member.
	Zones   map[string]string
	members map[string]history.Member
}

// cloud is the part of the model that only timelines with a cloud use.
type cloud struct {
	read  int
	nodes store[corev1.Node]
	// rosters are by balancer, and balancers by Service.
	rosters   map[string][]Roster
	balancers map[string]string
	across    map[acrossQuestion]*Expectation
	verdicts  map[healthQuestion]health
}

// updateCloud takes in the Nodes and the balancers that the history has gained.
func (m *Model) updateCloud() error {
	c := &m.cloud
	if m.h.Timeline.Cloud == nil {
		return nil
	}
	if c.nodes == nil {
		*c = cloud{
			nodes: store[corev1.Node]{}, rosters: map[string][]Roster{}, balancers: map[string]string{},
			across: map[acrossQuestion]*Expectation{}, verdicts: map[healthQuestion]health{},
		}
	}
	for ; c.read < len(m.h.Objects); c.read++ {
		var err error
		o := m.h.Objects[c.read]
		switch o.APIVersion + " " + o.Kind {
		case "v1 Node":
			err = c.nodes.add(o)
		case history.BalancerVersion + " " + history.BalancerKind:
			err = c.addRoster(o)
		}
		if err != nil {
			return fmt.Errorf("%s %s in the history: %w", o.Kind, o.Name, err)
		}
	}
	return nil
}

func (c *cloud) addRoster(o history.Object) error {
	var b history.Balancer
	if !o.Deleted {
		if err := json.Unmarshal(o.Body, &b); err != nil {
			return err
		}
	}
	r := Roster{At: o.At, Exists: !o.Deleted, healthPort: b.HealthPort, Zones: map[string]string{}, members: map[string]history.Member{}}
	for _, g := range b.Groups {
		for _, member := range g.Members {
			r.Zones[member.Node], r.members[member.Node] = g.Zone, member
		}
	}
	if c.rosters[o.Name] = append(c.rosters[o.Name], r); b.Service != "" {
		c.balancers[b.Service] = o.Name
	}
	return nil
}

// Balancers gives the name of the balancer of each Service that has had one. The caller must not change it.
func (m *Model) Balancers() map[string]string { return m.cloud.balancers }

// Rosters returns the versions of the Service's balancer during the span. There
// is at least one, since before its first version a balancer is one that does not exist.
func (m *Model) Rosters(service string, span Span) []Roster {
	all := m.cloud.rosters[m.cloud.balancers[service]]
	upTo := func(t history.Time) int { return sort.Search(len(all), func(i int) bool { return all[i].At > t }) }
	if first := upTo(span.From); first > 0 {
		return all[first-1 : max(upTo(span.To), first)]
	}
	return append([]Roster{{}}, all[:upTo(span.To)]...)
}

// presence reports whether the node is a member in some of the rosters, and in all.
func presence(rosters []Roster, node string) (ever, always bool) {
	has := func(r Roster) bool { return r.Zones[node] != "" }
	return slices.ContainsFunc(rosters, has), !slices.ContainsFunc(rosters, func(r Roster) bool { return !has(r) })
}

// Registered reports whether the node has a Node object. It needs a timeline with a cloud.
func (m *Model) Registered(node string, t history.Time) bool {
	return m.cloud.nodes.at("/"+node, t) != nil
}

// CloudDown reports whether, by the scenario's own doing, no change can reach the balancers.
func (m *Model) CloudDown(t history.Time) bool {
	return slices.ContainsFunc(m.h.Faults, func(f history.Fault) bool { return f.Host == history.CloudHost && f.Start <= t && t < f.End })
}

// at returns the version of one object at a moment, or nil.
func (s store[T]) at(key string, t history.Time) *T {
	for _, v := range slices.Backward(s[key]) {
		if v.at <= t {
			return v.object
		}
	}
	return nil
}

// moments returns the start of the span and each later time in it at which an object changed, in order.
func (s store[T]) moments(span Span) []history.Time {
	times := []history.Time{span.From}
	for _, versions := range s {
		for _, v := range versions {
			if span.From < v.at && v.at <= span.To {
				times = append(times, v.at)
			}
		}
	}
	slices.Sort(times)
	return slices.Compact(times)
}
