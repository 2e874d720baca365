package generate

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

func init() {
	register(family{name: "slices", percent: 75, unfair: contradictorySlices, moves: []move{
		{8, growGroup},
		{12, removePods},
		{16, setConditions},
		{3, replacePods},
		{3, sharePod},
		{2, moveListener},
	}})
}

const mostMembers = 4

func hasMembers(pods *group) bool { return len(pods.members) > 0 }

func growGroup(g *generator) bool {
	pods, ok := g.usedGroup(func(pods *group) bool { return !pods.hostNetwork && len(pods.members) < mostMembers })
	if !ok {
		return false
	}
	on := pick(g, g.nodes...)
	g.grow(pods, on, call(scenarios.On, on.ref))
	return true
}

func (g *generator) grow(pods *group, on *node, where expr) {
	added := &pod{node: on, state: timeline.Ready}
	pods.members = append(pods.members, added)
	g.do((*scenarios.Pods).Grow, pods.ref, 1, where)
	g.undoneBy(func() bool { return g.remove(pods, []*pod{added}) })
}

// remove takes out those of the pods that are members.
func (g *generator) remove(pods *group, leaving []*pod) bool {
	leaving = slices.DeleteFunc(slices.Clone(leaving), func(p *pod) bool { return !slices.Contains(pods.members, p) })
	if len(leaving) == 0 {
		return false
	}
	g.do((*scenarios.Pods).Remove, pods.ref, g.podRefs(pods, leaving))
	pods.members = slices.DeleteFunc(pods.members, func(p *pod) bool { return slices.Contains(leaving, p) })
	return true
}

// set lists the pods with a state, unless all have it already.
func (g *generator) set(pods *group, state timeline.State, listed []*pod) bool {
	if !slices.ContainsFunc(listed, func(p *pod) bool { return p.state != state || !slices.Contains(pods.members, p) }) {
		return false
	}
	g.do((*scenarios.Pods).Set, pods.ref, state, g.podRefs(pods, listed))
	for _, p := range listed {
		p.state = state
		if !slices.Contains(pods.members, p) {
			pods.members = append(pods.members, p)
		}
	}
	return true
}

func removePods(g *generator) bool {
	pods, ok := g.usedGroup(hasMembers)
	if !ok {
		return false
	}
	leaving := some(g, pods.members)
	g.undoneBy(func() bool { return g.set(pods, timeline.Ready, leaving) })
	return g.remove(pods, leaving)
}

func setConditions(g *generator) bool {
	pods, ok := g.usedGroup(hasMembers)
	if !ok {
		return false
	}
	states := []timeline.State{timeline.Ready, timeline.Unready, timeline.Unready, timeline.Stopping, timeline.Unstated}
	if g.has(timeline.FeatureTerminating) {
		states = append(states, timeline.Terminating, timeline.Terminating)
	}
	changed := some(g, pods.members)
	was := changed[0].state
	if !g.set(pods, pick(g, states...), changed) {
		return false
	}
	g.undoneBy(func() bool { return g.set(pods, was, changed) })
	return true
}

func replacePods(g *generator) bool {
	pods, ok := g.usedGroup(func(pods *group) bool { return !pods.hostNetwork && hasMembers(pods) })
	if !ok {
		return false
	}
	for i := range pods.members {
		pods.members[i] = &pod{state: timeline.Ready}
	}
	g.do((*scenarios.Pods).Replace, pods.ref)
	return true
}

// sharePod lists a pod in a second group, which it may then be left in alone.
func sharePod(g *generator) bool {
	from, ok := g.usedGroup(hasMembers)
	if !ok {
		return false
	}
	p := pick(g, from.members...)
	to, ok := g.usedGroup(func(pods *group) bool { return !slices.Contains(pods.members, p) })
	if !ok {
		return false
	}
	g.podRef(from, p)
	g.undoneBy(func() bool { return g.remove(pick(g, from, to), []*pod{p}) })
	return g.set(to, p.state, []*pod{p})
}

func moveListener(g *generator) bool {
	pods, ok := g.usedGroup(hasMembers)
	if ok {
		g.counts["listener"]++
		g.do((*scenarios.Pods).Listen, pods.ref, program.Of(9100+g.counts["listener"]))
		g.undoneBy(func() bool {
			g.do((*scenarios.Pods).Listen, pods.ref, 0)
			return true
		})
	}
	return ok
}

// contradictorySlices finds a Service whose slices give one pod different conditions. Kubernetes does not say which holds.
func contradictorySlices(t *timeline.Timeline, _ []timeline.Feature) string {
	live := map[string]*timeline.Slice{}
	for _, step := range append([]timeline.Step{{Do: t.Setup}}, t.Steps...) {
		for _, a := range step.Do {
			delete(live, a.DeleteSlice)
			if a.PutSlice != nil {
				live[a.PutSlice.Name] = a.PutSlice
			}
		}
		states := map[[2]string]timeline.State{}
		for _, slice := range live {
			for _, e := range slice.Endpoints {
				key := [2]string{slice.Service, e.Pod}
				if other, listed := states[key]; listed && other != e.State {
					return fmt.Sprintf("the slices of %s disagree about %s", slice.Service, e.Pod)
				}
				states[key] = e.State
			}
		}
	}
	return ""
}
