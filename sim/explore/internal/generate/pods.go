package generate

import (
	"fmt"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "pods", percent: 20, unfair: crowdedHost, moves: []move{
		{12, killPod},
		{4, closePod},
	}})
}

// victim returns a backend that has a network of its own, and sends nothing.
func (g *generator) victim() (*group, *pod, bool) {
	pods, ok := g.usedGroup(func(pods *group) bool { return !pods.hostNetwork })
	if !ok {
		return nil, nil, false
	}
	p, ok := pickIf(g, pods.members, func(p *pod) bool { return !p.dead && !p.sends })
	return pods, p, ok
}

// killPod ends a backend. Later its slices may notice, and later still a new pod may get its address.
func killPod(g *generator) bool {
	pods, p, ok := g.victim()
	if !ok {
		return false
	}
	p.dead = true
	g.do((*scenarios.Script).KillPod, g.s, g.podRef(pods, p))
	g.undoneBy(func() bool {
		g.undoneBy(func() bool {
			heirs, ok := g.usedGroup(func(pods *group) bool { return !pods.hostNetwork })
			if ok {
				g.grow(heirs, p.node, call(scenarios.AtAddressOf, *p.ref))
			}
			return ok
		})
		return g.remove(pods, []*pod{p})
	})
	return true
}

func closePod(g *generator) bool {
	pods, p, ok := g.victim()
	if !ok || p.closed || !g.has(timeline.FeatureICMPErrors) {
		return false
	}
	p.closed = true
	g.do((*scenarios.Script).ClosePod, g.s, g.podRef(pods, p))
	g.undoneBy(func() bool { return g.remove(pods, []*pod{p}) })
	return true
}

// crowdedHost finds two pods on one node's own network, which could want the same port.
func crowdedHost(t *timeline.Timeline, _ []timeline.Feature) string {
	hosting := map[string]bool{}
	for a := range t.Actions() {
		if p := a.AddPod; p != nil && p.HostNetwork {
			if hosting[p.Node] {
				return fmt.Sprintf("node %s has two pods on its own network", p.Node)
			}
			hosting[p.Node] = true
		}
	}
	return ""
}
