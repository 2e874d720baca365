package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
)

func init() {
	register(family{name: "network", percent: 12, moves: []move{
		{15, partition},
		{8, removeNode},
	}})
}

func partition(g *generator) bool {
	n, ok := pickIf(g, g.nodes, func(n *node) bool { return !n.partitioned })
	if !ok {
		return false
	}
	n.partitioned = true
	g.do((*scenarios.Script).Partition, g.s, n.ref)
	g.owe(func() {
		n.partitioned = false
		g.do((*scenarios.Script).Heal, g.s, n.ref)
	})
	return true
}

// removeNode destroys a node that only has backends. Their slices may notice later.
func removeNode(g *generator) bool {
	n, ok := pickIf(g, g.nodes, func(n *node) bool {
		return !n.busy && n.outside == nil && !n.down && !n.outage && !n.partitioned && len(n.held) == 0
	})
	if !ok || len(g.nodes) == 1 {
		return false
	}
	g.nodes = slices.DeleteFunc(slices.Clone(g.nodes), func(other *node) bool { return other == n })
	g.do((*scenarios.Script).RemoveNode, g.s, n.ref)
	for _, pods := range g.groups {
		lost := slices.DeleteFunc(slices.Clone(pods.members), func(p *pod) bool { return p.node != n })
		for _, p := range lost {
			p.dead = true
		}
		g.undoneBy(func() bool { return g.remove(pods, lost) })
	}
	return true
}
