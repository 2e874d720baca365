package generate

import (
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "life", percent: 15, traffic: oddConnections, moves: []move{{20, pauseTraffic}}})
}

// oddConnections adds connections that end in some way, carry bulk or stray segments, or whose backends speak first.
func oddConnections(g *generator) {
	svc := g.services[0]
	p, ok := pickIf(g, svc.ports, func(p port) bool { return p.protocol == timeline.TCP })
	if !ok {
		return
	}
	ending := call(scenarios.Ending, pick(g, timeline.Endings()...))
	option := pick(g, ending, ending, ending, call(scenarios.ServerFirst), call(scenarios.ServerFirst), call(scenarios.Strays), call(scenarios.Bulk, 1<<20))
	to := call(scenarios.Frontend.Ports, call((*scenarios.Service).ClusterIP, svc.ref), p.address.option())
	g.resume([]expr{g.sender(pick(g, g.nodes...), false), to, option, call(scenarios.Count, 1)})
}

// pauseTraffic silences some flows while other steps go on.
func pauseTraffic(g *generator) bool {
	traffic := state[running](g)
	if g.nested || len(traffic.holds) == 0 {
		return false
	}
	i := g.IntN(len(traffic.holds))
	paused := traffic.holds[i]
	traffic.holds = slices.Delete(traffic.holds, i, i+1)
	g.do((*scenarios.Traffic).Pause, paused.ref)
	if g.chance(30) {
		g.do((*scenarios.Script).Wait, g.s, 2*time.Second)
	}
	g.owe(func() {
		traffic.holds = append(traffic.holds, paused)
		g.do((*scenarios.Traffic).Resume, paused.ref)
	})
	return true
}
