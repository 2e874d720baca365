package generate

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

const memberPort = 8081

// farm is the NetworkService behind a seed's Gateway. Placeholders push its few real members across the edges of shards.
type farm struct {
	ref     expr
	pods    []expr
	listed  map[int]bool
	deleted bool
}

func (g *generator) declareFarm() *farm {
	const size = 3
	g.runController(timeline.MembersController)
	f, pods := &farm{listed: map[int]bool{}}, g.let("servers", (*scenarios.Script).Pods, g.s, "servers", size)
	f.ref = g.let("farm", (*scenarios.Script).NetworkService, g.s, "farm", memberPort, g.placeholders())
	for i := range size {
		f.pods = append(f.pods, g.let(g.name("server"), (*scenarios.Pods).Pod, pods, i))
		if i == 0 || g.chance(70) {
			g.putMember(f, i, false)
		}
	}
	if g.chance(40) {
		g.do((*scenarios.Gateway).Locate, state[edge](g).ref, g.location())
	}
	return f
}

func (g *generator) placeholders() expr {
	return call(scenarios.Placeholders, "idle", program.Of(pick(g, 0, 98, 99, 100, 199, 299)).Or(0, 100))
}

func (g *generator) location() string { return pick(g, "eu.de", "eu.fr", "us") }

func (g *generator) putMember(f *farm, i int, odd bool) {
	member := scenarios.Member{Location: g.location(), Unready: odd && g.chance(40)}
	if odd && g.uses(timeline.FeatureIPv6, 30) && g.chance(40) {
		member.Families = pick(g, [][]timeline.Family{{timeline.IPv4}, {timeline.IPv6}, {timeline.IPv4, timeline.IPv6}}...)
	}
	f.listed[i], f.deleted = true, false
	g.do((*scenarios.NetworkService).Put, f.ref, program.Of(member).With("Pod", f.pods[i]))
}

func editMembers(g *generator) bool {
	e := state[edge](g)
	f := e.farm
	if f == nil {
		return false
	}
	switch i, draw := g.IntN(len(f.pods)), g.IntN(100); {
	case draw < 25 && f.listed[i]:
		f.listed[i], f.deleted = false, false
		g.do((*scenarios.NetworkService).Remove, f.ref, program.Of(scenarios.Member{}).With("Pod", f.pods[i]))
	case draw < 60:
		g.putMember(f, i, true)
	case draw < 72:
		f.deleted = false
		g.do((*scenarios.NetworkService).Put, f.ref, g.placeholders())
	case draw < 88:
		f.listed, f.deleted = map[int]bool{}, false
		g.do((*scenarios.NetworkService).Set, f.ref, g.placeholders())
		g.undoneBy(func() bool {
			g.putMember(f, i, false)
			return true
		})
	case draw < 95 || f.deleted:
		g.do((*scenarios.Gateway).Locate, e.ref, g.location())
	default:
		f.deleted = true
		g.do((*scenarios.NetworkService).Delete, f.ref)
	}
	return true
}
