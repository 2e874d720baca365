package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Each node has a canary Service, with a client and a backend of its own. A flip renames the
// Service's port and moves its slice, so it shows only once the proxy has taken in both kinds of event.

func (r *run) canarySetup(n *node) []timeline.Action {
	return append([]timeline.Action{r.canaryPod(n.canaryClient(), n), r.canaryPod(n.canaryBackend(), n)}, canaryService(n, n.canaryBackend(), n.canaryBackend(), r.families)...)
}

// canaryService writes a Service and its slices as they are after the node's flips so far.
func canaryService(n *node, name, pod string, families []timeline.Family) []timeline.Action {
	port := func(number uint16) []timeline.Port {
		return []timeline.Port{{Name: fmt.Sprint("flip-", n.flips), Protocol: timeline.TCP, Port: number}}
	}
	actions := []timeline.Action{{PutService: &timeline.Service{Name: name, Type: timeline.ClusterIP, Families: families, Ports: port(canaryPort)}}}
	for _, family := range families {
		actions = append(actions, timeline.Action{PutSlice: &timeline.Slice{
			Name: name + "." + strings.ToLower(string(family)), Service: name, Family: family, Ports: port(n.canaryPort()),
			Endpoints: []timeline.Endpoint{{Pod: pod, State: timeline.Ready}},
		}})
	}
	return actions
}

// serviceCanaries makes each proxy prove that it is at work and up to date, if that is in
// doubt and matters. It returns the nodes whose targets had restarted or been disconnected.
func (r *run) serviceCanaries() (restarted []string, err error) {
	var nodes []*node
	for _, name := range r.job.Timeline.Nodes {
		n := r.nodes[name]
		inUse := r.flowsStartNext() || slices.ContainsFunc(r.flows, func(t *tracker) bool { return t.handledBy([]string{name}) })
		if !n.attentive() || !n.unproven && (!n.behind || !inUse) {
			continue
		}
		if n.unproven {
			restarted = append(restarted, name)
		}
		n.unproven, n.behind, nodes = false, false, append(nodes, n)
	}
	var canaries []*canary
	defer func() { closeCanaries(canaries) }()
	for _, n := range nodes {
		for _, family := range r.families {
			c, err := r.openCanary(canary{of: n, host: n.name}, timeline.Flow{
				Name: fmt.Sprintf("%s canary on %s #%d", family, n.name, n.flips/flipsPerCanary+1), From: n.canaryClient(),
				To: timeline.Destination{Via: timeline.ClusterIP, Service: n.canaryBackend(), Family: family, Port: canaryPort},
			}, n.canaryBackend(), max(canaryInterval, time.Duration(len(nodes)*len(r.families))*time.Millisecond))
			if err != nil {
				return nil, err
			}
			canaries = append(canaries, c)
		}
	}
	for i := 0; i < flipsPerCanary && len(canaries) > 0; i++ {
		var change []timeline.Action
		for _, n := range nodes {
			n.flips++
			change = append(change, canaryService(n, n.canaryBackend(), n.canaryBackend(), r.families)...)
		}
		if err := r.flip(canaries, change); err != nil {
			return nil, err
		}
	}
	return restarted, nil
}

// flowsStartNext reports whether the next step starts flows. Their first probes are held to the state that a canary has shown by then.
func (r *run) flowsStartNext() bool {
	rest := r.job.Timeline.Steps[len(r.h.Steps)-1:]
	return len(rest) > 0 && slices.ContainsFunc(rest[0].Do, func(a timeline.Action) bool { return a.StartFlows != nil })
}
