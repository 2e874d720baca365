package policy

import (
	"fmt"
	"strconv"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// The canary shuts each node's canary client off, and then opens one of its ports to the canary backend.
// A flip moves on to the next port, and to a new label of the two pods and of their namespace.
// So it shows only once the engine has taken in every kind of event.
const (
	canaryNamespace = timeline.ReservedPrefix + "canary"
	flipLabel       = timeline.ReservedPrefix + "flip"
	shutLabel       = timeline.ReservedPrefix + "shut"
	// CanaryFlips is enough, since a change is added, then its predecessor is removed, and then what only that needed.
	CanaryFlips = 3
)

// CanaryPod keeps one of the runner's own pods out of the reach of the scenario's policies.
func CanaryPod(pod *timeline.Pod, isClient bool) {
	pod.Namespace = canaryNamespace
	if isClient {
		pod.Labels = map[string]string{shutLabel: ""}
	}
}

func labelNamespace(flip string) timeline.Action {
	return timeline.Action{Apply: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q,"labels":{%q:%q}}}`, canaryNamespace, flipLabel, flip)}
}

func canaryPolicy(name, spec string) timeline.Action {
	return timeline.Action{Apply: fmt.Appendf(nil, `{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"name":%q,"namespace":%q},"spec":%s}`,
		timeline.ReservedPrefix+name, canaryNamespace, spec)}
}

// CanarySetup comes before the pods.
func CanarySetup() []timeline.Action {
	return []timeline.Action{labelNamespace("0"), canaryPolicy("shut", fmt.Sprintf(`{"podSelector":{"matchLabels":{%q:""}},"policyTypes":["Ingress"]}`, shutLabel))}
}

// CanaryFlip lets the backends reach the clients on a port.
func CanaryFlip(clients, backends []string, flips int, port uint16) []timeline.Action {
	flip := strconv.Itoa(flips)
	actions := []timeline.Action{labelNamespace(flip)}
	for i := range clients {
		actions = append(actions,
			timeline.Action{LabelPod: &timeline.PodLabels{Pod: backends[i], Labels: map[string]string{flipLabel: flip}}},
			timeline.Action{LabelPod: &timeline.PodLabels{Pod: clients[i], Labels: map[string]string{flipLabel: flip, shutLabel: ""}}})
	}
	return append(actions, canaryPolicy("open", fmt.Sprintf(`{"podSelector":{"matchLabels":{%[1]q:%[2]q,%[3]q:""}},"policyTypes":["Ingress"],
		"ingress":[{"ports":[{"protocol":"TCP","port":%[4]d}],"from":[{"namespaceSelector":{"matchLabels":{%[1]q:%[2]q}},"podSelector":{"matchLabels":{%[1]q:%[2]q}}}]}]}`,
		flipLabel, flip, shutLabel, port)))
}

// CanaryMissed is the finding about a canary whose flip did not show.
func CanaryMissed(c history.Canary, sent int) rules.Finding {
	return rules.Finding{Rule: policyIsAtWork, Text: fmt.Sprintf(
		"policy on node %s does not follow changes: a canary NetworkPolicy opened %s, and none of %d connections in %s got there",
		c.Node, c.Backend, sent, (c.End - c.Start).Round(1e8))}
}
