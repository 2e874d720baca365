package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "ports", percent: 40, moves: []move{
		{8, addPort},
		{8, dropPort},
		{4, swapPort},
		{12, editPort},
	}})
}

// address is a protocol and a port number. There are few, so that they collide.
type address struct {
	protocol timeline.Protocol
	number   uint16
}

func (g *generator) addresses() []address {
	all := []address{{timeline.TCP, 80}, {timeline.UDP, 53}}
	switch {
	case g.oneProtocol:
		return append(all, address{timeline.TCP, 443}, address{timeline.UDP, 123})
	case g.uses(timeline.FeatureSCTP, 8):
		all = append(all, address{timeline.SCTP, 53})
	}
	return append(all, address{timeline.TCP, 53}, address{timeline.UDP, 80})
}

func (a address) option() expr {
	return call(map[timeline.Protocol]any{timeline.TCP: scenarios.TCP, timeline.UDP: scenarios.UDP, timeline.SCTP: scenarios.SCTP}[a.protocol], a.number)
}

type port struct {
	address
	name   string
	target uint16
	groups []*group
}

func (p port) option() expr {
	option := p.address.option()
	if p.name != "" {
		option = call(scenarios.Port.Named, option, p.name)
	}
	if p.target != 0 {
		option = call(scenarios.Port.Target, option, p.target)
	}
	return call(scenarios.Port.To, option, each(p.groups, func(pods *group) expr { return pods.ref }))
}

func (svc *service) portAt(a address) int {
	return slices.IndexFunc(svc.ports, func(p port) bool { return p.address == a })
}

// newPort returns a port that the Service lacks.
func (g *generator) newPort(svc *service) (port, bool) {
	a, ok := pickIf(g, g.addresses(), func(a address) bool { return svc.portAt(a) < 0 })
	if !ok {
		return port{}, false
	}
	return port{address: a, groups: g.backends()}, true
}

// backends returns a group or two, which other ports and Services may have too.
func (g *generator) backends() (groups []*group) {
	for range pick(g, 1, 1, 1, 1, 2) {
		if len(g.groups) == 0 || len(g.groups) < 4 && g.chance(35) {
			groups = append(groups, g.newGroup())
		} else if pods := pick(g, g.groups...); !slices.Contains(groups, pods) {
			groups = append(groups, pods)
		}
	}
	return groups
}

// put adds or replaces a port.
func (g *generator) put(svc *service, p port) bool {
	switch i := svc.portAt(p.address); {
	case svc.deleted:
		return false
	case i < 0:
		svc.ports = append(svc.ports, p)
	default:
		svc.ports[i] = p
	}
	g.do((*scenarios.Service).Edit, svc.ref, p.option())
	return true
}

func (g *generator) drop(svc *service, a address) bool {
	i := svc.portAt(a)
	if svc.deleted || i < 0 || len(svc.ports) == 1 {
		return false
	}
	svc.ports = slices.Delete(svc.ports, i, i+1)
	g.do((*scenarios.Service).Drop, svc.ref, a.option())
	return true
}

func addPort(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	p, ok := g.newPort(svc)
	if ok && g.put(svc, p) {
		g.undoneBy(func() bool { return g.drop(svc, p.address) })
		g.mayProbe(svc)
	}
	return ok
}

func dropPort(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	p := pick(g, svc.ports...)
	if ok = g.drop(svc, p.address); ok {
		g.undoneBy(func() bool { return g.put(svc, p) })
	}
	return ok
}

// swapPort gives a port another protocol or number.
func swapPort(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	old := pick(g, svc.ports...)
	a, ok := pickIf(g, g.addresses(), func(a address) bool { return svc.portAt(a) < 0 })
	if !ok {
		return false
	}
	g.atOnce("swap one port for another", func() {
		g.put(svc, port{address: a, target: old.target, groups: old.groups})
		g.drop(svc, old.address)
	})
	g.undoneBy(func() bool { return g.put(svc, old) })
	g.mayProbe(svc)
	return true
}

func editPort(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	old := pick(g, svc.ports...)
	edited := old
	switch g.IntN(4) {
	case 0:
		edited.name = g.name("port")
	case 1:
		edited.target = map[uint16]uint16{0: 9080, 9080: 9081}[old.target]
	default:
		if edited.groups = g.backends(); slices.Equal(edited.groups, old.groups) {
			return false
		}
	}
	g.undoneBy(func() bool { return g.put(svc, old) })
	return g.put(svc, edited)
}
