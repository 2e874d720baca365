package objects

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// CloudNode returns a node as a cloud's own controllers would describe it.
func (b *Book) CloudNode(state timeline.NodeState, podRanges []netip.Prefix) *corev1.Node {
	node := b.Node(state.Name, podRanges)
	if state.Zone != "" {
		node.Spec.ProviderID, node.Labels[corev1.LabelTopologyZone] = "gce://throughline/"+state.Zone+"/"+state.Name, state.Zone
	}
	if state.NotReady {
		node.Status.Conditions[0].Status = corev1.ConditionFalse
	}
	if state.Draining {
		node.Spec.Unschedulable, node.Labels["operation.gke.io/type"] = true, "drain"
	}
	return node
}

func annotations(spec timeline.Service) map[string]string {
	if !spec.Internal {
		return nil
	}
	return map[string]string{"networking.gke.io/load-balancer-type": "Internal"}
}
