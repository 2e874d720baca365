package service

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

// hint is one version of a ready endpoint's topology hints.
type hint struct {
	backend netip.AddrPort
	discoveryv1.EndpointHints
}

// preference is one kind of hint, as the node of entry reads it.
type preference struct {
	feature timeline.Feature
	// given reports whether an endpoint has such hints, and ours whether they name the node or its zone.
	given, ours func(hint) bool
}

// followHints narrows the backends' sets. Any target may follow hints, so an endpoint that is hinted for others need not be used.
// One that declares a feature must follow them, if every ready endpoint has such hints and one of them is for the node of entry.
func (q *Query) followHints(b Backends, hints []hint) {
	if !slices.ContainsFunc(hints, func(h hint) bool { return len(h.ForNodes)+len(h.ForZones) > 0 }) {
		return
	}
	// A Gateway may choose backends anywhere, and need not read hints at all.
	if q.To.Via == timeline.Gateway {
		clear(b.Eligible)
		return
	}
	zones := q.entryZones()
	for _, p := range []preference{
		{
			timeline.FeatureTopologyNode, func(h hint) bool { return len(h.ForNodes) > 0 },
			func(h hint) bool { return slices.Contains(h.ForNodes, discoveryv1.ForNode{Name: q.Entry()}) },
		},
		{
			timeline.FeatureTopologyZone, func(h hint) bool { return len(h.ForZones) > 0 },
			func(h hint) bool {
				return len(zones) == 1 && slices.Contains(h.ForZones, discoveryv1.ForZone{Name: zones[0]})
			},
		},
	} {
		applies := slices.ContainsFunc(hints, p.ours) && !slices.ContainsFunc(hints, func(h hint) bool { return !p.given(h) })
		binding := applies && !q.Mixed && q.Has(p.feature)
		for _, h := range hints {
			if (applies || q.Mixed) && p.given(h) && !p.ours(h) {
				delete(b.Eligible, h.backend)
				if binding && !slices.ContainsFunc(hints, func(other hint) bool { return other.backend == h.backend && p.ours(other) }) {
					delete(b.Candidates, h.backend)
				}
			}
		}
		// A target may follow hints for nodes without saying so, and then need not heed those for zones.
		if applies && !q.Mixed && p.feature == timeline.FeatureTopologyNode && (binding || leavesZone(hints, p, zones)) {
			return
		}
	}
}

// leavesZone reports whether an endpoint that is hinted for the node is not hinted for its zone.
func leavesZone(hints []hint, node preference, zones []string) bool {
	return slices.ContainsFunc(hints, func(h hint) bool {
		return node.ours(h) && (len(zones) != 1 || !slices.Contains(h.ForZones, discoveryv1.ForZone{Name: zones[0]}))
	})
}

// entryZones lists the zones that the node of entry has had in the span.
func (q *Query) entryZones() (zones []string) {
	// A Node changes all the time, in ways that do not matter.
	window := oracle.Window{Span: q.Span}
	for _, versions := range oracle.Versions(&window, q.Nodes, func(n *corev1.Node) bool { return n.Name == q.Entry() }) {
		for _, n := range versions {
			zones = append(zones, oracle.ValueOr(n, corev1.Node{}).Labels[corev1.LabelTopologyZone])
		}
	}
	zones = slices.Compact(zones)
	q.Mixed = q.Mixed || len(zones) > 1
	return zones
}
