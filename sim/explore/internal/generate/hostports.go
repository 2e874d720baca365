package generate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

func init() {
	register(family{
		name: "host ports", needs: []timeline.Feature{timeline.FeatureHostPort}, percent: 10, unfair: clashingHostPorts,
		traffic: func(g *generator) { addHostPort(g) },
		moves:   []move{{20, addHostPort}},
	})
}

func addHostPort(g *generator) bool {
	if g.nested || g.counts["host"] >= 4 {
		return false
	}
	on, at := pick(g, g.nodes[0], pick(g, g.nodes...)), pick(g, "", timeline.Primary, timeline.Secondary, timeline.Loopback)
	if at == timeline.Loopback && !g.has(timeline.FeatureNodePortLoopback, timeline.FeatureNodeClients) {
		at = timeline.Primary
	}
	ports := each(some(g, g.addresses()), address.option)
	way := g.publish(on, at, ports)
	from := on.ref
	if at != timeline.Loopback {
		from = g.sender(pick(g, g.nodes...), true)
	}
	if at == "" && g.chance(40) {
		way = call(scenarios.Frontend.At, way, timeline.Secondary)
	}
	on.busy = true
	g.hold(from, way)
	return true
}

// publish adds a pod with host ports, which may later be deleted, and later still be succeeded by another.
func (g *generator) publish(on *node, at timeline.NodeAddress, ports []expr) (way expr) {
	pod, front := g.name("host"), g.name("way")
	g.emit(call((*scenarios.Script).HostPort, g.s, on.ref, at, ports), pod, front)
	g.undoneBy(func() bool {
		g.emit(call(pick[any](g, (*scenarios.Script).DeletePod, (*scenarios.Script).KillPod), g.s, program.Var(pod)))
		g.undoneBy(func() bool {
			g.publish(on, at, ports)
			return true
		})
		return true
	})
	return program.Var(front)
}

// clashingHostPorts finds two pods that no scheduler would put on one node.
func clashingHostPorts(t *timeline.Timeline, _ []timeline.Feature) string {
	live := map[string]*timeline.Pod{}
	for a := range t.Actions() {
		delete(live, a.DeletePod+a.KillPod)
		if a.AddPod == nil || len(a.AddPod.HostPorts) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(live)) {
			for _, mine := range a.AddPod.HostPorts {
				if live[name].Node == a.AddPod.Node && slices.ContainsFunc(live[name].HostPorts, func(theirs timeline.HostPort) bool {
					return mine.Protocol == theirs.Protocol && mine.Port == theirs.Port && (mine.Address == theirs.Address || mine.Address == "" || theirs.Address == "")
				}) {
					return fmt.Sprintf("%s and %s want the same host port", name, a.AddPod.Name)
				}
			}
		}
		live[a.AddPod.Name] = a.AddPod
	}
	return ""
}
