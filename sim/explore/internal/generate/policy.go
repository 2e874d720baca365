package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{
		name: "policy", needs: []timeline.Feature{timeline.FeaturePolicy}, percent: 8,
		setup: declarePolicies, traffic: sendDirectly,
		moves: []move{
			{8, addPolicy},
			{20, editPolicy},
			{8, deletePolicy},
			{20, relabelPod},
			{4, relabelNamespace},
			{16, delayPolicyEvents},
			{8, stopPolicyController},
		},
	})
}

type policies struct {
	controller node
	live       []expr
	// pods are those that the family sends between. They are labelled from the start, and never killed.
	pods []expr
}

var podLabels = []string{"role=a", "role=b", "role=a,tier=x", ""}

func podSelector(g *generator) string {
	return pick(g, "", "role=a", "role=a", "role=b", "role", "!role", "role notin (b)", "tier=x")
}

// policyPorts are the pods' own. The family's pods each give the name "http" to one of the first two.
func policyPorts() []expr {
	return []expr{call(scenarios.TCP, 8080), call(scenarios.TCP, 8081), call(scenarios.UDP, 8053)}
}

func declarePolicies(g *generator) {
	p := state[policies](g)
	p.controller.ref = g.let("policies", (*scenarios.Script).Controller, g.s, timeline.PolicyController)
	for i := range pick(g, 2, 2, 3) {
		name, on := g.name("peer"), pick(g, g.nodes...)
		options := []expr{call(scenarios.WithLabels, pick(g, podLabels...)), call(scenarios.Declaring, call(scenarios.Port.Named, policyPorts()[g.IntN(2)], "http"))}
		if i > 0 && g.chance(25) {
			options = append(options, call(scenarios.InNamespace, "guests"))
		}
		on.busy = true
		p.pods = append(p.pods, g.let(name, (*scenarios.Script).Pod, g.s, name, on.ref, options))
	}
	for range pick(g, 1, 1, 2, 3) {
		addPolicy(g)
	}
}

func sendDirectly(g *generator) {
	pods := state[policies](g).pods
	for _, from := range pods[1:] {
		g.hold(from, call((*scenarios.Script).Direct, g.s, pods[0], some(g, policyPorts())))
	}
}

func policyPeer(g *generator) expr {
	switch host := pick(g, append(refs(g.nodes), state[policies](g).pods...)...); g.IntN(7) {
	case 0:
		return call(scenarios.Addresses, host)
	case 1:
		return call(scenarios.AddressesBut, host)
	case 2:
		return call(scenarios.PeersIn, pick(g, "", "trusted", "!trusted"), podSelector(g))
	}
	return call(scenarios.Peers, podSelector(g))
}

func policyRules(g *generator) (rules []expr) {
	for range pick(g, 1, 1, 2, 3) {
		ingress := g.chance(65)
		if g.chance(12) {
			rules = append(rules, call(map[bool]any{true: scenarios.DenyIngress, false: scenarios.DenyEgress}[ingress]))
			continue
		}
		var terms []expr
		for range pick(g, 0, 1, 1, 1, 2) {
			terms = append(terms, policyPeer(g))
		}
		if g.chance(50) {
			terms = append(terms, some(g, append(policyPorts(), call(scenarios.UDP, 0), call(scenarios.PortRange, call(scenarios.TCP, 8000), pick(g, 8080, 8081)),
				call(scenarios.Port.Named, call(scenarios.TCP, 0), "http")))...)
		}
		rules = append(rules, call(map[bool]any{true: scenarios.AllowIngress, false: scenarios.AllowEgress}[ingress], terms))
	}
	return rules
}

func addPolicy(g *generator) bool {
	p := state[policies](g)
	if len(p.live) >= 4 {
		return false
	}
	name := g.name("policy")
	p.live = append(p.live, g.let(name, (*scenarios.Script).NetworkPolicy, g.s, name, podSelector(g), policyRules(g)))
	return true
}

func editPolicy(g *generator) bool {
	live := state[policies](g).live
	if len(live) > 0 {
		g.do((*scenarios.NetworkPolicy).Edit, pick(g, live...), podSelector(g), policyRules(g))
	}
	return len(live) > 0
}

func deletePolicy(g *generator) bool {
	p := state[policies](g)
	if len(p.live) == 0 {
		return false
	}
	i := g.IntN(len(p.live))
	g.do((*scenarios.NetworkPolicy).Delete, p.live[i])
	p.live = slices.Delete(p.live, i, i+1)
	return true
}

// relabelPod takes one of the family's pods, a client of a Service, or a backend.
func relabelPod(g *generator) bool {
	target := pick(g, state[policies](g).pods...)
	if n := pick(g, g.nodes...); n.client != nil && g.chance(20) {
		target = *n.client
	} else if pods, p, ok := g.victim(); ok && g.chance(25) {
		target = g.podRef(pods, p)
	}
	g.do((*scenarios.Script).Relabel, g.s, pick(g, podLabels...), target)
	return true
}

func relabelNamespace(g *generator) bool {
	g.do((*scenarios.Script).LabelNamespace, g.s, pick(g, "guests", timeline.Namespace), pick(g, "trusted=yes", ""))
	return true
}

// delayPolicyEvents holds one resource back from nodes or from the controller, and often changes something meanwhile.
func delayPolicyEvents(g *generator) bool {
	resource, controller := pick(g, "sharedpolicies", "addresssets", "addresssets", "pods"), &state[policies](g).controller
	if g.chance(35) {
		resource = pick(g, resource, "networkpolicies", "namespaces")
		if len(controller.held) > 0 {
			return false
		}
		controller.held = []string{resource}
		g.do((*scenarios.Script).HoldEvents, g.s, call(scenarios.Resource, resource), controller.ref)
		g.owe(func() {
			controller.held = nil
			g.do(pick[any](g, (*scenarios.Script).ReleaseEvents, (*scenarios.Script).Relist), g.s, call(scenarios.Resource, resource), controller.ref)
		})
	} else if events := call(scenarios.Resource, resource); !g.holdEvents(resource, events, func(nodes []expr) {
		g.do((*scenarios.Script).ReleaseEvents, g.s, events, nodes)
	}) {
		return false
	}
	pick(g, editPolicy, editPolicy, relabelPod, crash, stopPolicyController)(g)
	return true
}

func stopPolicyController(g *generator) bool {
	controller := &state[policies](g).controller
	switch {
	case controller.down:
		return false
	case g.chance(50):
		g.do((*scenarios.Script).Crash, g.s, controller.ref)
	default:
		controller.down = true
		g.do((*scenarios.Script).Kill, g.s, controller.ref)
		g.owe(func() {
			controller.down = false
			g.do((*scenarios.Script).Start, g.s, controller.ref)
		})
	}
	return true
}
