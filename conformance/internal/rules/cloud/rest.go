package cloud

import (
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
)

// WrongMembers says why the balancers' members are not what the cluster asks for at a moment, or is empty.
func (m *Model) WrongMembers(t history.Time) string {
	if m.H.Cloud == nil {
		return "the history has no record of the cloud"
	}
	for _, op := range m.H.Cloud.Operations {
		if op.Start <= t && t < op.End {
			return fmt.Sprintf("the operation %s on %s is still under way", op.Verb, op.Balancer)
		}
	}
	movable := m.H.Timeline.Cloud.Rebalance > 0 && m.H.Cloud.Strategy == "steady"
	for _, service := range slices.Sorted(maps.Keys(m.Services)) {
		r, s := m.versions(service, oracle.At(t))[0], m.Services.At(service, t)
		if r.Exists && (s == nil || s.Spec.Type != "LoadBalancer") {
			return service + " is no LoadBalancer Service any more, but its balancer is left"
		}
		for _, d := range m.demands(service, oracle.At(t)) {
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

// loads returns, by zone, the number of Services that each candidate is a member of.
func (m *Model) loads(t history.Time) map[string][]int {
	load := map[string]int{}
	for service := range m.balancers {
		for node := range m.versions(service, oracle.At(t))[0].Zones {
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
	loads := m.loads(t)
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

// WrongHealth says which member's health is not what it should be at a moment, or is empty.
func (m *Model) WrongHealth(t history.Time) string {
	for _, service := range slices.Sorted(maps.Keys(m.balancers)) {
		members := m.versions(service, oracle.At(t))[0].members
		for _, node := range slices.Sorted(maps.Keys(members)) {
			switch h := m.healthOf(service, node, oracle.At(t)); {
			case !h.mayFail && !members[node].Healthy:
				return fmt.Sprintf("%s does not pass the health check of %s, though it can serve it", node, service)
			case !h.mayPass && !members[node].Unhealthy:
				return fmt.Sprintf("%s passes the health check of %s, though it cannot serve it", node, service)
			}
		}
	}
	return ""
}
