package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

func init() {
	register(family{name: "traffic", percent: 25, moves: []move{
		{6, moreTraffic},
		{8, stopTraffic},
	}})
}

// mostHolds bounds the traffic, which is most of what a seed costs.
const mostHolds = 4

// running lists the traffic that has been started and not stopped.
type running struct{ holds []hold }

type hold struct {
	ref expr
	// args can start the same traffic again.
	args []expr
}

func (g *generator) startTraffic() {
	for _, svc := range g.services {
		g.probe(svc)
		if svc.external() && len(g.services) == 1 && !g.brief {
			g.probe(svc)
		}
	}
}

func (s settings) exposures() []timeline.Exposure {
	ways := []timeline.Exposure{timeline.ClusterIP}
	if s.kind != timeline.ClusterIP {
		ways = append(ways, timeline.NodePort)
	}
	if s.kind == timeline.LoadBalancer {
		ways = append(ways, timeline.LoadBalancer)
	}
	if s.externalIP {
		ways = append(ways, timeline.ExternalIP)
	}
	if s.kind == timeline.LoadBalancer && s.externalLocal {
		ways = append(ways, timeline.HealthCheck)
	}
	return ways
}

// mayProbe often starts traffic to what a change has added.
func (g *generator) mayProbe(svc *service) {
	if !g.nested && len(state[running](g).holds) < g.upTo(2, mostHolds) && g.chance(65) {
		g.probe(svc)
	}
}

// probe starts traffic to one of the Service's addresses.
func (g *generator) probe(svc *service) {
	ways := svc.exposures()
	if svc.probed && len(ways) > 1 && g.chance(80) {
		ways = ways[1:]
	} else if !svc.probed && g.chance(g.upTo(10, 50)) {
		ways = ways[:1]
	}
	svc.probed = true
	via, near, entry := pick(g, ways...), pick(g, g.nodes...), pick(g, g.nodes...)
	var from, to expr
	switch via {
	case timeline.ClusterIP:
		to, entry = call((*scenarios.Service).ClusterIP, svc.ref), near
		if pods, p, ok := g.hairpin(svc); ok {
			p.sends, from, entry = true, g.podRef(pods, p), p.node
		} else {
			from = g.sender(near, false)
		}
	case timeline.HealthCheck:
		if g.has(timeline.FeatureHealthCheck) {
			entry.busy = true
			g.do((*scenarios.Script).Hold, g.s, g.outsideOf(near), call((*scenarios.Service).HealthCheck, svc.ref, entry.ref))
			return
		}
		fallthrough
	case timeline.NodePort:
		via, to = timeline.NodePort, call((*scenarios.Service).NodePort, svc.ref, entry.ref)
		switch {
		case g.uses(timeline.FeatureNodePortLoopback, 10) && g.has(timeline.FeatureNodeClients) && svc.ipFamilies[0] == timeline.IPv4 && g.chance(50):
			from, to = entry.ref, call(scenarios.Frontend.Family, call(scenarios.Frontend.At, to, timeline.Loopback), timeline.IPv4)
		case g.uses(timeline.FeatureNodePortSecondary, 10):
			from, to = g.sender(near, true), call(scenarios.Frontend.At, to, timeline.Secondary)
		default:
			from = g.sender(near, true)
		}
	case timeline.LoadBalancer:
		from, to, entry = g.sender(near, true), call((*scenarios.Service).LoadBalancer, svc.ref), near
	default:
		from, to, entry = g.sender(near, true), call((*scenarios.Service).ExternalIP, svc.ref), near
	}
	entry.busy = true
	g.hold(from, g.narrowed(svc, via, to))
}

// narrowed may add a port that the Service does not declare, or not yet, and may keep to one family.
func (g *generator) narrowed(svc *service, via timeline.Exposure, to expr) expr {
	spare, ok := pickIf(g, g.addresses(), func(a address) bool {
		return svc.portAt(a) < 0 && (via != timeline.NodePort || slices.ContainsFunc(svc.ports, func(p port) bool { return p.number == a.number }))
	})
	if ok && g.chance(25) {
		to = call(scenarios.Frontend.Ports, to, each(svc.ports, func(p port) expr { return p.address.option() }), spare.option())
	}
	if len(svc.ipFamilies) > 1 && !to.Calls(scenarios.Frontend.Family) && g.chance(50) {
		to = call(scenarios.Frontend.Family, to, pick(g, svc.ipFamilies...))
	}
	return to
}

// hairpin sometimes returns a backend of the Service, to be its client too.
func (g *generator) hairpin(svc *service) (*group, *pod, bool) {
	pods, ok := pickIf(g, svc.groups(), func(pods *group) bool { return !pods.hostNetwork })
	if !ok || !g.uses(timeline.FeatureHairpin, 12) {
		return nil, nil, false
	}
	p, ok := pickIf(g, pods.members, func(p *pod) bool { return !p.dead && p.node != nil })
	return pods, p, ok
}

// sender returns a pod on the node, the node itself or, if that may be, a host beyond it.
func (g *generator) sender(n *node, beyond bool) expr {
	switch {
	case beyond && g.chance(65):
		return g.outsideOf(n)
	case g.uses(timeline.FeatureNodeClients, 25) && g.chance(60):
		n.busy = true
		return n.ref
	case n.client == nil:
		n.client = new(g.let(g.name("client"), (*scenarios.Script).Client, g.s, n.ref))
	}
	n.busy = true
	return *n.client
}

func (g *generator) outsideOf(n *node) expr {
	if n.outside == nil {
		n.outside = new(g.let(g.name("outside"), (*scenarios.Script).Outside, g.s, n.ref))
	}
	return *n.outside
}

// hold starts a few flows on each of the destination's ports.
func (g *generator) hold(from, to expr) {
	modes := []timeline.Mode{timeline.New, timeline.Held}
	if g.chance(40) {
		modes = append(modes, pick(g, timeline.Unconnected, timeline.OneWay))
	}
	args := []expr{from, to, call(scenarios.Only, constants(modes)), call(scenarios.Count, program.Number(g.upTo(2, pick(g, 1, 2, 2, 3)), 1))}
	switch {
	case g.decides("fixed ports", 12):
		g.counts["fixed port"]++
		args = append(args, call(scenarios.FromPort, 20000+100*g.counts["fixed port"]))
	case g.uses(timeline.FeatureSCTP, 8): // which takes none of the rest
	case g.uses(timeline.FeatureFragments, 6):
		args = append(args, call(scenarios.Sizes, timeline.MinSize, 1400, pick(g, 1600, 4000)))
	case g.uses(timeline.FeatureIPOptions, 4):
		args = append(args, call(scenarios.IPOptions))
	}
	g.resume(args)
}

func (g *generator) resume(args []expr) {
	traffic := state[running](g)
	traffic.holds = append(traffic.holds, hold{g.let(g.name("traffic"), (*scenarios.Script).Hold, g.s, args), args})
}

func moreTraffic(g *generator) bool {
	svc, ok := pickIf(g, g.services, func(svc *service) bool { return !svc.deleted })
	if ok = ok && len(state[running](g).holds) < g.upTo(2, mostHolds); ok {
		g.probe(svc)
	}
	return ok
}

// stopTraffic ends some flows. They may come back, from the same ports if those are fixed.
func stopTraffic(g *generator) bool {
	traffic := state[running](g)
	if g.nested || len(traffic.holds) == 0 {
		return false
	}
	i := g.IntN(len(traffic.holds))
	stopped := traffic.holds[i]
	traffic.holds = slices.Delete(traffic.holds, i, i+1)
	g.do((*scenarios.Traffic).Stop, stopped.ref)
	g.owe(func() { g.resume(stopped.args) })
	return true
}
