package intent

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// hints are an endpoint's topology hints, as far as they concern one node.
type hints struct {
	zones                []string
	forNodes, forOurNode bool
}

func readHints(node string, all *discoveryv1.EndpointHints) *hints {
	if all == nil {
		return nil
	}
	h := &hints{forNodes: len(all.ForNodes) > 0, forOurNode: slices.Contains(all.ForNodes, discoveryv1.ForNode{Name: node})}
	for _, zone := range all.ForZones {
		h.zones = append(h.zones, zone.Name)
	}
	return h
}

// preference tells which of a port's ready endpoints take new flows. Hints for nodes come before those
// for zones, and either kind counts only if every ready endpoint has it and one of them is for this node.
func preference(groups []group, key portKey, zone string) func(*hints) bool {
	all := func(*hints) bool { return true }
	byNode, byZone := true, zone != ""
	var forNode, forZone bool
	for _, g := range groups {
		if _, has := g.port(key); !has {
			continue
		}
		for _, e := range g.endpoints {
			if !e.ready {
				continue
			}
			if e.hints == nil {
				return all
			}
			byNode, forNode = byNode && e.hints.forNodes, forNode || e.hints.forOurNode
			byZone, forZone = byZone && len(e.hints.zones) > 0, forZone || slices.Contains(e.hints.zones, zone)
		}
	}
	switch {
	case byNode && forNode:
		return func(h *hints) bool { return h.forOurNode }
	case byZone && forZone:
		return func(h *hints) bool { return slices.Contains(h.zones, zone) }
	}
	return all
}

// Node is what an agent needs of a Node.
type Node struct {
	Zone      string
	PodRanges []netip.Prefix
	// Leaving means that the node is about to be deleted, so that load balancers should drain it.
	Leaving bool
}

// autoscalerTaint marks a node that the cluster autoscaler is about to delete.
const autoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// ReadNode reads a Node.
func ReadNode(node *corev1.Node) Node {
	n := Node{Zone: node.Labels[corev1.LabelTopologyZone]}
	n.Leaving = node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == autoscalerTaint })
	for _, text := range append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...) {
		if prefix, err := netip.ParsePrefix(text); err == nil && !slices.Contains(n.PodRanges, prefix) {
			n.PodRanges = append(n.PodRanges, prefix)
		}
	}
	return n
}
