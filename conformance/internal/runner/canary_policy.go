package runner

import (
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules/policy"

	"fmt"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

const policyCanaryInterval = 4 * time.Millisecond

func (r *run) enforcesPolicy() bool { return r.job.Timeline.Runs(timeline.PolicyController) }

func (r *run) policySetup() []timeline.Action {
	if !r.enforcesPolicy() {
		return nil
	}
	return policy.CanarySetup()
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
	if err := r.awaitEnforcement(nodes); err != nil {
		return err
	}
	for i := 0; i < policy.CanaryFlips && len(nodes) > 0 && len(r.families) > 0; i++ {
		if err := r.flipPolicy(nodes); err != nil {
			return err
		}
	}
	return nil
}

// awaitEnforcement waits until each node has once shut its canary's client off, since every flip shows at once where nothing is
// enforced yet. If one never does, the scenario's own traffic will say so. The native agent's readiness already tells.
func (r *run) awaitEnforcement(nodes []*node) error {
	var canaries []*canary
	defer func() { closeCanaries(canaries) }()
	for _, n := range nodes {
		if n.enforces || r.h.Native(timeline.PolicyRole) || len(r.families) == 0 {
			continue
		}
		n.enforces = true
		c, err := r.openCanary(canary{}, timeline.Flow{
			Name: "shut canary on " + n.name, From: n.canaryBackend(),
			To: timeline.Destination{Via: timeline.Direct, Pod: n.canaryClient(), Family: r.families[0], Port: r.shutPort()},
		}, n.canaryClient(), canaryInterval)
		if err != nil {
			return err
		}
		canaries = append(canaries, c)
	}
	if len(canaries) == 0 {
		return nil
	}
	_, err := r.await(r.deadline(), func() bool { return !slices.ContainsFunc(canaries, (*canary).alwaysArrived) })
	return err
}

// shutPort is one that no flip has left open.
func (r *run) shutPort() uint16 {
	return CanaryPorts()[(r.nodes[timeline.PolicyController.Host()].flips+1)%canaryPorts].Port
}

func (c *canary) alwaysArrived() (always bool) {
	c.traffic.View(func(f *history.Flow) {
		always = !slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return len(p.Arrivals) == 0 && (p.Overdue || p.Outcome == history.Refused) })
	})
	return always
}

func (r *run) flipPolicy(nodes []*node) error {
	controller := r.nodes[timeline.PolicyController.Host()]
	controller.flips++
	var clients, backends []string
	var canaries []*canary
	defer func() { closeCanaries(canaries) }()
	for _, n := range nodes {
		c, err := r.openCanary(canary{of: controller, host: n.name, policy: true}, timeline.Flow{
			Name: fmt.Sprintf("policy canary on %s #%d", n.name, controller.flips), From: n.canaryBackend(),
			To: timeline.Destination{Via: timeline.Direct, Pod: n.canaryClient(), Family: r.families[0], Port: controller.canaryPort()},
		}, n.canaryClient(), max(policyCanaryInterval, time.Duration(len(nodes))*time.Millisecond))
		if err != nil {
			return err
		}
		canaries, clients, backends = append(canaries, c), append(clients, n.canaryClient()), append(backends, n.canaryBackend())
	}
	return r.flip(canaries, policy.CanaryFlip(clients, backends, controller.flips, controller.canaryPort()))
}
