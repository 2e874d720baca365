package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
)

func init() {
	register(family{name: "events", percent: 35, moves: []move{
		{14, holdResource},
		{8, holdSlices},
		{3, relist},
		{8, outage},
	}})
}

const sliceResource = "endpointslices"

func (g *generator) resource() string {
	if g.counts["host"] > 0 && g.chance(40) {
		return "pods"
	}
	return pick(g, "services", "services", "services", sliceResource, sliceResource, sliceResource, "nodes")
}

// holdEvents holds events back from some nodes. They are later delivered by release, or dropped.
func (g *generator) holdEvents(resource string, events expr, release func(nodes []expr)) bool {
	nodes := g.someNodes(func(n *node) bool { return !slices.Contains(n.held, resource) })
	if nodes == nil {
		return false
	}
	g.do((*scenarios.Script).HoldEvents, g.s, events, refs(nodes))
	for _, n := range nodes {
		n.held = append(n.held, resource)
	}
	g.owe(func() {
		if g.chance(35) {
			g.do((*scenarios.Script).Relist, g.s, call(scenarios.Resource, resource), refs(nodes))
		} else {
			release(refs(nodes))
		}
		for _, n := range nodes {
			n.held = slices.DeleteFunc(n.held, func(held string) bool { return held == resource })
		}
	})
	return true
}

func holdResource(g *generator) bool {
	resource := g.resource()
	events := call(scenarios.Resource, resource)
	return g.holdEvents(resource, events, func(nodes []expr) { g.do((*scenarios.Script).ReleaseEvents, g.s, events, nodes) })
}

// holdSlices holds some slices of one Service, and delivers one of them before the others.
func holdSlices(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	groups := svc.groups()
	if g.chance(30) {
		groups = some(g, groups)
	}
	held := each(groups, func(pods *group) expr { return pods.ref })
	return g.holdEvents(sliceResource, call((*scenarios.Service).Slices, svc.ref, held), func(nodes []expr) {
		if len(held) > 1 {
			g.do((*scenarios.Script).ReleaseEvents, g.s, call((*scenarios.Service).Slices, svc.ref, pick(g, held...)), nodes)
		}
		g.do((*scenarios.Script).ReleaseEvents, g.s, call(scenarios.Resource, sliceResource), nodes)
	})
}

func relist(g *generator) bool {
	resource := g.resource()
	nodes := g.someNodes(func(n *node) bool { return !slices.Contains(n.held, resource) })
	if nodes != nil {
		g.do((*scenarios.Script).Relist, g.s, call(scenarios.Resource, resource), refs(nodes))
	}
	return nodes != nil
}

func outage(g *generator) bool {
	nodes := g.someNodes(func(n *node) bool { return !n.outage })
	if nodes == nil {
		return false
	}
	g.do((*scenarios.Script).StopAPI, g.s, refs(nodes))
	for _, n := range nodes {
		n.outage = true
	}
	g.owe(func() {
		g.do((*scenarios.Script).StartAPI, g.s, refs(nodes))
		for _, n := range nodes {
			n.outage = false
		}
	})
	return true
}
