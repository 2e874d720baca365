package service

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

// entryNode says whether something holds of the node of entry, in some of its versions and in all. It holds of one without an object.
func (q *Query) entryNode(holds func(*corev1.Node) bool) oracle.Certainty {
	// A Node changes all the time, in ways that do not matter.
	window, seen := oracle.Window{Span: q.Span}, map[bool]bool{}
	for _, versions := range oracle.Versions(&window, q.Nodes, func(n *corev1.Node) bool { return n.Name == q.Entry() }) {
		for _, n := range versions {
			seen[n == nil || holds(n)] = true
		}
	}
	q.Mixed = q.Mixed || len(seen) > 1
	return oracle.Certainty{May: seen[true] || !seen[false], Must: !seen[false]}
}

// atUnlistedAddress reports whether the flow goes to an address of a node that the Node object may not list, and that no feature covers.
func (q *Query) atUnlistedAddress() bool {
	if q.To.Via != timeline.NodePort && q.To.Via != timeline.HealthCheck || q.To.Address == timeline.Secondary || q.To.Address == timeline.Loopback {
		return false
	}
	return !q.entryNode(func(n *corev1.Node) bool {
		return slices.ContainsFunc(n.Status.Addresses, func(a corev1.NodeAddress) bool { return q.IsAddr(a.Address) })
	}).Must
}

// proxyHealth reads the proxy's own health port.
func (q *Query) proxyHealth() reading {
	staying := q.entryNode(func(n *corev1.Node) bool { return !oracle.Leaving(n) })
	r := reading{declared: true, Backends: noBackends()}
	r.everReady, r.alwaysReady = staying.May, staying.Must
	return r
}
