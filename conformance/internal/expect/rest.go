package expect

import (
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
)

// Misplaced says why the balancers' members are not what the cluster asks for at a moment, or is empty.
func (m *Model) Misplaced(t history.Time) string {
	if m.h.Cloud == nil {
		return "the history has no record of the cloud"
	}
	for _, op := range m.h.Cloud.Operations {
		if op.Start <= t && t < op.End {
			return fmt.Sprintf("the operation %s on %s is still under way", op.Verb, op.Balancer)
		}
	}
	movable := m.h.Timeline.Cloud.Rebalance > 0 && m.h.Cloud.Strategy == "steady"
	for _, service := range slices.Sorted(maps.Keys(m.services)) {
		r, s := m.Rosters(service, At(t))[0], m.services.at(service, t)
		if r.Exists && (s == nil || s.Spec.Type != "LoadBalancer") {
			return service + " is no LoadBalancer Service any more, but its balancer is left"
		}
		for _, d := range m.Demands(service, At(t)) {
			port := uint16(history.NodeHealthPort)
			if d.Local {
				port, movable = uint16(s.Spec.HealthCheckNodePort), false
			}
			if r.healthPort != port {
				return fmt.Sprintf("%s has no balancer that checks health on port %d", service, port)
			}
			if why := d.unmetBy(r.Zones); why != "" {
				return service + " " + why
			}
		}
	}
	if movable {
		return m.overloaded(t)
	}
	return ""
}

func (d Demand) unmetBy(members map[string]string) string {
	for _, node := range slices.Sorted(maps.Keys(members)) {
		if d.Candidates[node] != members[node] {
			return fmt.Sprintf("has the member %s, which is no candidate", node)
		}
	}
	switch want := min(d.Limit, len(d.Candidates)); {
	case len(members) < want || len(members) > want && !d.Elastic:
		return fmt.Sprintf("has %d members, where it should have %d", len(members), want)
	case d.Forced(members, len(members)) > 0:
		return fmt.Sprintf("has its members spread unevenly: %v", countByZone(members))
	}
	return ""
}

// Loads returns, by zone, the number of Services that each candidate is a member of.
func (m *Model) Loads(t history.Time) map[string][]int {
	load := map[string]int{}
	for service := range m.cloud.balancers {
		for node := range m.Rosters(service, At(t))[0].Zones {
			load[node]++
		}
	}
	loads := map[string][]int{}
	for node, zone := range m.candidates(t) {
		loads[zone] = append(loads[zone], load[node])
	}
	return loads
}

// overloaded holds rebalancing to its promise: no node has over 1.25 times its
// zone's mean load, unless that is at most one Service more than the idlest has.
func (m *Model) overloaded(t history.Time) string {
	loads := m.Loads(t)
	for _, zone := range slices.Sorted(maps.Keys(loads)) {
		sum := 0
		for _, load := range loads[zone] {
			sum += load
		}
		if most, least := slices.Max(loads[zone]), slices.Min(loads[zone]); 4*most*len(loads[zone]) > 5*sum && most > least+1 {
			return fmt.Sprintf("a node of zone %s is a member of %d Services, and another of %d", zone, most, least)
		}
	}
	return ""
}

// Misjudged says which member's health is not what it should be at a moment, or is empty.
func (m *Model) Misjudged(t history.Time) string {
	for _, service := range slices.Sorted(maps.Keys(m.cloud.balancers)) {
		members := m.Rosters(service, At(t))[0].members
		for _, node := range slices.Sorted(maps.Keys(members)) {
			switch h := m.healthOf(service, node, At(t)); {
			case !h.mayFail && !members[node].Healthy:
				return fmt.Sprintf("%s does not pass the health check of %s, though it can serve it", node, service)
			case !h.mayPass && !members[node].Unhealthy:
				return fmt.Sprintf("%s passes the health check of %s, though it cannot serve it", node, service)
			}
		}
	}
	return ""
}
