package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "services", percent: 40, moves: []move{
		{12, deleteService},
		{4, handOverAddress},
		{5, addService},
	}})
}

type service struct {
	ref expr
	settings
	ports           []port
	deleted, probed bool
	// dispossessed means that another Service has taken its address.
	dispossessed bool
}

func (svc *service) groups() (groups []*group) {
	for _, p := range svc.ports {
		for _, pods := range p.groups {
			if !slices.Contains(groups, pods) {
				groups = append(groups, pods)
			}
		}
	}
	return groups
}

// newService declares a Service. If it is an heir, it has the donor's addresses and port numbers.
func (g *generator) newService(donor *service) *service {
	plain := settings{kind: timeline.ClusterIP, ipFamilies: g.ipFamilies}
	svc := &service{settings: plain}
	var options []expr
	if donor != nil {
		svc.settings, options = donor.settings, []expr{call(scenarios.AddressOf, donor.ref)}
		pods := g.newGroup()
		for _, p := range donor.ports {
			svc.ports = append(svc.ports, port{address: p.address, groups: []*group{pods}})
		}
	} else {
		for range pick(g, 1, 2, 2, 3) {
			if p, ok := g.newPort(svc); ok && len(svc.ports) < g.upTo(2, 2+g.IntN(2)) {
				svc.ports = append(svc.ports, p)
			}
		}
		if g.chance(55) {
			svc.kind = g.serviceType()
		}
		for range pick(g, 0, 0, 1, 2, 3) {
			svc.settings = g.varied(svc.settings)
		}
	}
	name := g.name("app")
	svc.ref = g.let(name, (*scenarios.Script).Service, g.s, name, options, svc.changesFrom(plain), each(svc.ports, port.option))
	g.services = append(g.services, svc)
	return svc
}

// liveService returns a Service that exists and has traffic.
func (g *generator) liveService() (*service, bool) {
	return pickIf(g, g.services, func(svc *service) bool { return svc.probed && !svc.deleted })
}

func deleteService(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	svc.deleted = true
	if g.chance(25) {
		g.emit(call((*scenarios.Service).Orphan, svc.ref).Or((*scenarios.Service).Delete))
	} else {
		g.do((*scenarios.Service).Delete, svc.ref)
	}
	g.undoneBy(func() bool {
		if svc.dispossessed {
			return false
		}
		old := svc.settings
		svc.deleted = false
		if g.chance(30) {
			svc.settings = g.varied(old)
		}
		g.do((*scenarios.Service).Create, svc.ref, svc.changesFrom(old))
		return true
	})
	return true
}

func handOverAddress(g *generator) bool {
	donor, ok := pickIf(g, g.services, func(svc *service) bool { return svc.probed && !svc.dispossessed })
	if !ok {
		return false
	}
	g.atOnce("give an address to another Service", func() {
		if !donor.deleted {
			g.do((*scenarios.Service).Delete, donor.ref)
		}
		donor.deleted, donor.dispossessed = true, true
		g.newService(donor).probed = true
	})
	return true
}

func addService(g *generator) bool {
	if len(g.services) >= 3 {
		return false
	}
	if svc := g.newService(nil); g.chance(70) {
		g.probe(svc)
	}
	return true
}
