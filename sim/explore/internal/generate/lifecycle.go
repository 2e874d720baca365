package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "restarts", percent: 50, moves: []move{
		{6, restart},
		{10, crash},
		{12, kill},
	}})
	register(family{name: "upgrades", percent: 30, begin: pinBuild, unfair: unpromisedDowngrade, moves: []move{{30, swapBuild}}})
}

func isUp(n *node) bool { return !n.down }

func (g *generator) onRunningNodes(step func(nodes []*node)) bool {
	nodes := g.someNodes(isUp)
	if nodes != nil {
		step(nodes)
	}
	return nodes != nil
}

func restart(g *generator) bool {
	return g.onRunningNodes(func(nodes []*node) { g.do((*scenarios.Script).Restart, g.s, refs(nodes)) })
}

func crash(g *generator) bool {
	return g.onRunningNodes(func(nodes []*node) {
		g.emit(call((*scenarios.Script).Crash, g.s, refs(nodes)).Or((*scenarios.Script).Restart))
	})
}

func kill(g *generator) bool {
	return g.onRunningNodes(func(nodes []*node) {
		g.do((*scenarios.Script).Kill, g.s, refs(nodes))
		for _, n := range nodes {
			n.down = true
		}
		g.owe(func() {
			g.do((*scenarios.Script).Start, g.s, refs(nodes))
			for _, n := range nodes {
				n.down = false
			}
		})
	})
}

// builds knows which build each node runs.
type builds struct {
	pinned  bool
	swapped map[*node]bool
}

// pinBuild sometimes starts on the first native generation, which cannot tell protocols apart.
func pinBuild(g *generator) {
	if g.chance(35) {
		state[builds](g).pinned, g.oneProtocol = true, true
		g.do((*scenarios.Script).Pin, g.s, "native:v1")
	}
}

func swapBuild(g *generator) bool {
	b := state[builds](g)
	if b.pinned {
		return g.onRunningNodes(func(nodes []*node) {
			g.do((*scenarios.Script).Switch, g.s, pick(g, "native:v1", "native:v2", "native:v2", "native:v3", "native:v3"), refs(nodes))
		})
	}
	if b.swapped == nil {
		b.swapped = map[*node]bool{}
	}
	// A timeline that begins with a downgrade starts on the newer build.
	backwards, swapped := g.decides("start on the newer build", 20), g.chance(40)
	nodes := g.someNodes(func(n *node) bool { return !n.down && b.swapped[n] == swapped })
	if nodes == nil {
		return false
	}
	for _, n := range nodes {
		b.swapped[n] = !swapped
	}
	swap := (*scenarios.Script).Upgrade
	if swapped != backwards {
		swap = (*scenarios.Script).Downgrade
	}
	g.emit(call(swap, g.s, refs(nodes)).Or((*scenarios.Script).Restart))
	return true
}

// unpromisedDowngrade finds a downgrade of a node that may have learned of a Service on the newer build.
func unpromisedDowngrade(t *timeline.Timeline, features []timeline.Feature) string {
	if slices.Contains(features, timeline.FeatureProtocolDowngrade) {
		return ""
	}
	upgraded, written, missed := false, false, false
	for a := range t.Actions() {
		missed = missed || a.HoldEvents != nil || a.Outage != nil
		switch {
		case a.PutService != nil:
			written = written || upgraded
		case a.Start == nil:
		case a.Start.Build == timeline.To:
			upgraded = true
		case a.Start.Build == timeline.From && (!upgraded || written || missed):
			return "the target does not promise that a Service made on the newer build survives a downgrade"
		}
	}
	return ""
}
