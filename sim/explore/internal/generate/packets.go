package generate

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "packets", percent: 8, traffic: oddPackets})
}

// oddPackets adds UDP that few clients send: without a checksum, damaged, or in fragments that overtake each other.
func oddPackets(g *generator) {
	svc := g.services[0]
	p, ok := pickIf(g, svc.ports, func(p port) bool { return p.protocol == timeline.UDP })
	if !ok {
		return
	}
	options := []expr{call(scenarios.Only, timeline.New, timeline.Held), call(scenarios.Count, 1), call(scenarios.NoChecksum)}
	if svc.ipFamilies[0] != timeline.IPv4 || g.chance(30) {
		options = []expr{call(scenarios.Only, timeline.Malformed)}
	}
	if g.uses(timeline.FeatureFragmentOrder, 30) {
		options = []expr{call(scenarios.Count, 1), call(scenarios.Sizes, 3000), call(scenarios.Reordered)}
	}
	to := call(scenarios.Frontend.Ports, call((*scenarios.Service).ClusterIP, svc.ref), p.address.option())
	g.resume(append([]expr{g.sender(pick(g, g.nodes...), false), call(scenarios.Frontend.Family, to, svc.ipFamilies[0])}, options...))
}
