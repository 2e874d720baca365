package runner

import (
	"github.com/throughline/throughline/conformance/internal/rules/policy"
	"github.com/throughline/throughline/conformance/internal/rules/service"

	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// canarySetup gives the node a canary Service, with a client and a backend of its own.
func (r *run) canarySetup(n *node) []timeline.Action {
	client, backend := &timeline.Pod{Name: n.canaryClient(), Node: n.name}, &timeline.Pod{Name: n.canaryBackend(), Node: n.name}
	if r.enforcesPolicy() {
		policy.CanaryPod(client, true)
		policy.CanaryPod(backend, false)
	}
	return append([]timeline.Action{{AddPod: client}, {AddPod: backend}}, r.canaryService(n)...)
}

func (r *run) canaryService(n *node) []timeline.Action {
	return service.Canary(n.canaryBackend(), n.canaryBackend(), r.families, n.flips, n.canaryPort())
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
	return restarted, r.prove(nodes, flipsPerCanary)
}

// controllerDelay is how long slices follow a change of their Service, as they do in a cluster.
const controllerDelay = 25 * time.Millisecond

// serviceComesFirst is between the write of a Service and those of its slices. What becomes of a UDP flow can depend on which
// a proxy sees first, so one with such flows must prove that it has the Service. A scenario gets the other order by holding events.
func (r *run) serviceComesFirst() error {
	var nodes []*node
	for _, name := range r.job.Timeline.Nodes {
		hasUDP := slices.ContainsFunc(r.flows, func(t *tracker) bool { return t.spec.To.Protocol == timeline.UDP && t.handledBy([]string{name}) })
		if n := r.nodes[name]; hasUDP && n.attentive() && !n.unproven && !r.job.Sparse && !r.enforcesPolicy() {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		r.world.Sleep(controllerDelay)
	}
	for a := range r.job.Timeline.Actions() {
		if a.Inspect != nil { // which may compare what the target holds, and must then find the canary as it was
			return r.prove(nodes, 2)
		}
	}
	return r.prove(nodes, 1)
}

// prove flips the nodes' canary Services so many times.
func (r *run) prove(nodes []*node, flips int) error {
	var canaries []*canary
	defer func() { closeCanaries(canaries) }()
	for _, n := range nodes {
		for _, family := range r.families {
			c, err := r.openCanary(canary{of: n, host: n.name}, timeline.Flow{
				Name: fmt.Sprintf("%s canary on %s #%d", family, n.name, n.flips+1), From: n.canaryClient(),
				To: timeline.Destination{Via: timeline.ClusterIP, Service: n.canaryBackend(), Family: family, Port: service.CanaryPort},
			}, n.canaryBackend(), max(canaryInterval, time.Duration(len(nodes)*len(r.families))*time.Millisecond))
			if err != nil {
				return err
			}
			canaries = append(canaries, c)
		}
	}
	for i := 0; i < flips && len(canaries) > 0; i++ {
		var change []timeline.Action
		for _, n := range nodes {
			n.flips++
			change = append(change, r.canaryService(n)...)
		}
		if err := r.flip(canaries, change); err != nil {
			return err
		}
	}
	return nil
}

// flowsStartNext reports whether the next step starts flows. Their first probes are held to the state that a canary has shown by then.
func (r *run) flowsStartNext() bool {
	rest := r.job.Timeline.Steps[len(r.h.Steps)-1:]
	return len(rest) > 0 && slices.ContainsFunc(rest[0].Do, func(a timeline.Action) bool { return a.StartFlows != nil || a.ResumeFlows != nil })
}
