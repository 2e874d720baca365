package generate

import (
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

func init() {
	register(family{
		name: "cloud", needs: []timeline.Feature{timeline.FeatureLoadBalancer}, percent: 6,
		begin: declareCloud, setup: balanceService, traffic: sendThroughCloud,
		moves: []move{
			{40, markNodes},
			{15, joinNode},
			{15, misbehave},
			{15, stopController},
			{8, awaitDrain},
		},
	})
}

type cloud struct {
	ref, client expr
	zones       []string
	drain       time.Duration
	// balanced is the Service behind the balancer.
	balanced        *service
	marked          []*node
	faulty, stopped bool
}

func declareCloud(g *generator) {
	c := state[cloud](g)
	c.drain, c.zones = pick(g, 300*time.Millisecond, time.Hour), []string{"east", "west"}[:g.upTo(1, pick(g, 1, 1, 2))]
	c.ref = g.let("cloud", (*scenarios.Script).Cloud, g.s, c.drain)
	if g.chance(25) {
		g.do((*scenarios.Cloud).Rebalance, c.ref, 1)
	}
	// A zone has room for three members, so some have more nodes than that and some fewer.
	for i, zone := range c.zones {
		n := g.upTo(4, pick(g, 2, 4, 4, 5)) - i
		nodes := g.let(zone, (*scenarios.Cloud).Zone, c.ref, zone, program.Number(n, 1))
		for k := range n {
			g.nodes = append(g.nodes, &node{ref: program.Index(nodes, k)})
		}
	}
	c.client = g.let("user", (*scenarios.Cloud).Client, c.ref)
}

func balanceService(g *generator) {
	c := state[cloud](g)
	c.balanced = g.services[0]
	balanced := c.balanced.settings
	balanced.kind, balanced.foreign = timeline.LoadBalancer, false
	g.edit(c.balanced, balanced)
	if g.chance(25) {
		g.do((*scenarios.Service).Edit, c.balanced.ref, call(scenarios.Internal))
	}
}

func sendThroughCloud(g *generator) {
	c := state[cloud](g)
	g.do((*scenarios.Script).Hold, g.s, c.client, call((*scenarios.Service).LoadBalancer, c.balanced.ref),
		call(scenarios.Only, timeline.New, timeline.Held), call(scenarios.Count, program.Number(3, 1)))
	if g.chance(30) {
		// The balancers share no state, so this is harmless only before the members change.
		g.do((*scenarios.Cloud).Failover, c.ref)
	}
}

func markNodes(g *generator) bool {
	c := state[cloud](g)
	free := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return slices.Contains(c.marked, n) })
	if len(free) == 0 {
		return false
	}
	nodes := some(g, free)
	c.marked = append(c.marked, nodes...)
	g.do(pick[any](g, (*scenarios.Cloud).Drain, (*scenarios.Cloud).Drain, (*scenarios.Cloud).NotReady), c.ref, refs(nodes))
	g.undoneBy(func() bool {
		c.marked = slices.DeleteFunc(c.marked, func(n *node) bool { return slices.Contains(nodes, n) })
		g.do((*scenarios.Cloud).Restore, c.ref, refs(nodes))
		return true
	})
	return true
}

func joinNode(g *generator) bool {
	if g.nested || len(g.nodes) >= 9 {
		return false
	}
	c := state[cloud](g)
	joined := g.let(g.name("joined"), (*scenarios.Cloud).Join, c.ref, pick(g, append(slices.Clip(c.zones), "north")...), 1)
	g.nodes = append(g.nodes, &node{ref: program.Index(joined, 0)})
	return true
}

func misbehave(g *generator) bool {
	c := state[cloud](g)
	if c.faulty {
		return false
	}
	c.faulty = true
	g.do((*scenarios.Cloud).Misbehave, c.ref, pick(g,
		timeline.CloudFaults{Stalled: true},
		timeline.CloudFaults{Refuse: 1},
		timeline.CloudFaults{LoseReply: 0.5},
		timeline.CloudFaults{Fail: 0.3, MaxPending: 1},
		timeline.CloudFaults{Refuse: 0.1, LoseReply: 0.3, Fail: 0.3, Delay: timeline.Duration(50 * time.Millisecond)},
	))
	g.owe(func() {
		c.faulty = false
		g.do((*scenarios.Cloud).Recover, c.ref)
	})
	return true
}

func stopController(g *generator) bool {
	switch c := state[cloud](g); {
	case c.stopped:
		return false
	case g.chance(50):
		g.do((*scenarios.Cloud).CrashController, c.ref)
	default:
		c.stopped = true
		g.do((*scenarios.Cloud).KillController, c.ref)
		g.owe(func() {
			c.stopped = false
			g.do((*scenarios.Cloud).StartController, c.ref)
		})
	}
	return true
}

func awaitDrain(g *generator) bool {
	c := state[cloud](g)
	if c.drain < time.Second {
		g.do((*scenarios.Cloud).AwaitDrain, c.ref)
	}
	return c.drain < time.Second
}
