package generate

import "github.com/throughline/throughline/scenarios"

func init() {
	register(family{name: "troubles", percent: 10, moves: []move{
		{10, reboot},
		{10, flap},
		{5, drain},
		{5, countAroundChurn},
	}})
}

func reboot(g *generator) bool {
	return g.onRunningNodes(func(nodes []*node) { g.do((*scenarios.Script).Reboot, g.s, refs(nodes)) })
}

func flap(g *generator) bool {
	n, ok := pickIf(g, g.nodes, func(n *node) bool { return !n.partitioned })
	if ok {
		g.do((*scenarios.Script).LinkDown, g.s, n.ref)
		g.do((*scenarios.Script).LinkUp, g.s, n.ref)
	}
	return ok
}

func drain(g *generator) bool {
	n := pick(g, g.nodes...)
	g.do((*scenarios.Script).Drain, g.s, n.ref)
	g.owe(func() { g.do((*scenarios.Script).Uncordon, g.s, n.ref) })
	return true
}

// countAroundChurn moves a group from port to port and back, while nothing else keeps the target from tidying up.
func countAroundChurn(g *generator) bool {
	pods, ok := g.usedGroup(func(pods *group) bool { return !pods.hostNetwork && hasMembers(pods) })
	if !ok || g.nested || len(g.debts) > 0 {
		return false
	}
	g.counts["listener"] += 2
	home := 9100 + g.counts["listener"]
	g.do((*scenarios.Pods).Listen, pods.ref, home)
	census := g.let(g.name("census"), (*scenarios.Script).Census, g.s, pick(g, g.nodes...).ref)
	g.do((*scenarios.Pods).Listen, pods.ref, home-1)
	g.do((*scenarios.Pods).Listen, pods.ref, home)
	g.do(scenarios.Census.Again, census)
	return true
}
