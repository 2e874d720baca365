package runner

import (
	"fmt"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// The canary of network policy shuts each node's canary client off, and then opens one of its ports to the
// canary backend. A flip moves on to the next port, and to a new label of the two pods and of their namespace.
// So it shows only once the controller and the node have taken in every kind of event.
const (
	canaryNamespace = timeline.ReservedPrefix + "canary"
	flipLabel       = timeline.ReservedPrefix + "flip"
	shutLabel       = timeline.ReservedPrefix + "shut"
	// A change is added, then its predecessor is removed, and then what only that needed.
	flipsPerPolicyCanary = 3
	policyCanaryInterval = 4 * time.Millisecond
)

func (r *run) enforcesPolicy() bool { return r.job.Timeline.Runs(timeline.PolicyController) }

// canaryPod keeps the runner's own pods out of the reach of the scenario's policies.
func (r *run) canaryPod(name string, n *node) timeline.Action {
	pod := &timeline.Pod{Name: name, Node: n.name}
	if r.enforcesPolicy() {
		pod.Namespace = canaryNamespace
		if name == n.canaryClient() {
			pod.Labels = map[string]string{shutLabel: ""}
		}
	}
	return timeline.Action{AddPod: pod}
}

func labelCanaryNamespace(flip string) timeline.Action {
	return applyText(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q,"labels":{%q:%q}}}`, canaryNamespace, flipLabel, flip)
}

func canaryPolicy(name, spec string) timeline.Action {
	return applyText(`{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"name":%q,"namespace":%q},"spec":%s}`,
		timeline.ReservedPrefix+name, canaryNamespace, spec)
}

func (r *run) policySetup() []timeline.Action {
	if !r.enforcesPolicy() {
		return nil
	}
	return []timeline.Action{
		labelCanaryNamespace("0"),
		canaryPolicy("shut", fmt.Sprintf(`{"podSelector":{"matchLabels":{%q:""}},"policyTypes":["Ingress"]}`, shutLabel)),
	}
}

// policyCanary proves that no change of policy is still on its way to a node that could know of it.
func (r *run) policyCanary() error {
	if !r.enforcesPolicy() || !r.nodes[timeline.PolicyController.Host()].attentive() {
		return nil
	}
	var nodes []*node
	for _, name := range r.job.Timeline.Nodes {
		if n := r.nodes[name]; n.attentive() {
			nodes = append(nodes, n)
		}
	}
	for i := 0; i < flipsPerPolicyCanary && len(nodes) > 0 && len(r.families) > 0; i++ {
		if err := r.flipPolicy(nodes); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) flipPolicy(nodes []*node) error {
	controller := r.nodes[timeline.PolicyController.Host()]
	controller.flips++
	flip, port := fmt.Sprint(controller.flips), controller.canaryPort()
	actions := []timeline.Action{labelCanaryNamespace(flip)}
	for _, n := range nodes {
		actions = append(actions,
			timeline.Action{LabelPod: &timeline.PodLabels{Pod: n.canaryBackend(), Labels: map[string]string{flipLabel: flip}}},
			timeline.Action{LabelPod: &timeline.PodLabels{Pod: n.canaryClient(), Labels: map[string]string{flipLabel: flip, shutLabel: ""}}})
	}
	actions = append(actions, canaryPolicy("open", fmt.Sprintf(`{"podSelector":{"matchLabels":{%[1]q:%[2]q,%[3]q:""}},"policyTypes":["Ingress"],
		"ingress":[{"ports":[{"protocol":"TCP","port":%[4]d}],"from":[{"namespaceSelector":{"matchLabels":{%[1]q:%[2]q}},"podSelector":{"matchLabels":{%[1]q:%[2]q}}}]}]}`,
		flipLabel, flip, shutLabel, port)))

	var canaries []*canary
	defer func() { closeCanaries(canaries) }()
	for _, n := range nodes {
		c, err := r.openCanary(canary{of: controller, host: n.name, policy: true}, timeline.Flow{
			Name: fmt.Sprintf("policy canary on %s #%s", n.name, flip), From: n.canaryBackend(),
			To: timeline.Destination{Via: timeline.Direct, Pod: n.canaryClient(), Family: r.families[0], Port: port},
		}, n.canaryClient(), max(policyCanaryInterval, time.Duration(len(nodes))*time.Millisecond))
		if err != nil {
			return err
		}
		canaries = append(canaries, c)
	}
	return r.flip(canaries, actions)
}
