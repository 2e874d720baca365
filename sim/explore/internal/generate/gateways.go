package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

func init() {
	register(family{
		name: "gateways", needs: []timeline.Feature{timeline.FeatureGateway}, percent: 10,
		setup: declareGateway, traffic: probeGateway,
		moves: []move{
			{20, editRoute},
			{5, addRoute},
			{5, deleteRoute},
			{25, editGrant},
			{8, editListeners},
			{30, editMembers},
			{25, disturbController},
		},
	})
}

// edge is a seed's one Gateway. Its routes lead to the Services that the other families change.
type edge struct {
	ref    expr
	routes []*route
	// grant lets routes of the namespace "team" use the default one.
	grant   expr
	granted bool
	// controllers take the faults of nodes.
	controllers []*node
	farm        *farm
}

type route struct {
	ref     expr
	kind    routeKind
	deleted bool
}

// routeKind is a kind of route, with its listener.
type routeKind struct {
	name              string
	declare, listener any
	address
}

func routeKinds() []routeKind {
	return []routeKind{
		{"HTTPRoute", (*scenarios.Gateway).HTTPRoute, scenarios.HTTPListener, address{timeline.TCP, 8080}},
		{"TCPRoute", (*scenarios.Gateway).TCPRoute, scenarios.TCPListener, address{timeline.TCP, 80}},
		{"UDPRoute", (*scenarios.Gateway).UDPRoute, scenarios.UDPListener, address{timeline.UDP, 53}},
	}
}

func (k routeKind) listen() expr { return call(k.listener, k.number) }

func declareGateway(g *generator) {
	e := state[edge](g)
	e.ref = g.let("edge", (*scenarios.Script).Gateway, g.s, "edge", each(routeKinds(), routeKind.listen))
	g.runController(timeline.GatewayController)
	if g.uses(timeline.FeatureMembers, 45) {
		e.farm = g.declareFarm()
	}
	for _, kind := range routeKinds() {
		g.declareRoute(kind)
	}
	e.grant, e.granted = g.let("grant", (*scenarios.Script).Grant, g.s, "allow", g.grantEnds(true)), true
}

func (g *generator) runController(c timeline.Controller) {
	e := state[edge](g)
	e.controllers = append(e.controllers, &node{ref: g.let(string(c), (*scenarios.Script).Controller, g.s, c)})
}

func probeGateway(g *generator) {
	e := state[edge](g)
	from := g.sender(pick(g, g.nodes...), true)
	g.hold(from, e.ref)
	if g.chance(40) {
		g.hold(from, call((*scenarios.Gateway).Requests, e.ref, 8080, pick(g, "/cart", "shop.test/cart/1", "shop.test/ version:2")))
	}
}

func (g *generator) declareRoute(kind routeKind) {
	e, name := state[edge](g), g.name("route")
	e.routes = append(e.routes, &route{kind: kind, ref: g.let(name, kind.declare, e.ref, pick(g, "team/", "team/", "")+name, g.routeOptions(kind))})
}

func (g *generator) routeOptions(kind routeKind) []expr {
	options := []expr{g.rule(kind)}
	if kind.name != "HTTPRoute" {
		return options
	}
	if g.chance(35) {
		options = append(options, pick(g,
			call(scenarios.Rule.Prefix, g.rule(kind), "/cart"), call(scenarios.Rule.Exact, g.rule(kind), "/cart"),
			call(scenarios.Rule.Header, g.rule(kind), "version", "2")))
	}
	if g.chance(10) {
		options = append(options, call(scenarios.Hostnames, pick(g, "shop.test", "*.test")))
	}
	return options
}

func (g *generator) rule(kind routeKind) expr {
	backends := []expr{g.backendFor(kind)}
	if g.chance(30) {
		backends = append(backends, call(scenarios.Backend.Weight, g.backendFor(kind), program.Number(pick(g, 0, 1, 3), 0)))
	}
	return call(scenarios.Forward, backends)
}

// backendFor prefers a port that some Service has, under the route's protocol.
func (g *generator) backendFor(kind routeKind) expr {
	if farm := state[edge](g).farm; farm != nil && kind.name == "HTTPRoute" && g.chance(75) {
		return call((*scenarios.NetworkService).Backend, farm.ref, memberPort)
	}
	svc := pick(g, g.services...)
	p, ok := pickIf(g, svc.ports, func(p port) bool { return p.protocol == kind.protocol })
	if !ok {
		p = pick(g, svc.ports...)
	}
	return call((*scenarios.Service).Backend, svc.ref, p.number)
}

func editRoute(g *generator) bool {
	r := pick(g, state[edge](g).routes...)
	r.deleted = false
	g.do((*scenarios.Route).Set, r.ref, g.routeOptions(r.kind))
	return true
}

func addRoute(g *generator) bool {
	if g.nested || len(state[edge](g).routes) >= 5 {
		return false
	}
	g.declareRoute(pick(g, routeKinds()...))
	return true
}

func deleteRoute(g *generator) bool {
	r, ok := pickIf(g, state[edge](g).routes, func(r *route) bool { return !r.deleted })
	if ok {
		r.deleted = true
		g.do((*scenarios.Route).Delete, r.ref)
	}
	return ok
}

// grantEnds permits everything if wide, and otherwise a part.
func (g *generator) grantEnds(wide bool) []expr {
	kinds := routeKinds()
	if !wide {
		kinds = some(g, kinds)
	}
	ends := each(kinds, func(k routeKind) expr { return call(scenarios.GrantFrom, "gateway.networking.k8s.io", k.name, "team") })
	if !wide && g.chance(40) {
		return append(ends, call((*scenarios.Service).Backend, pick(g, g.services...).ref, 80))
	}
	if farm := state[edge](g).farm; farm != nil {
		ends = append(ends, call((*scenarios.NetworkService).Backend, farm.ref, memberPort))
	}
	return append(ends, call(scenarios.GrantTo, "", "Service", ""))
}

func editGrant(g *generator) bool {
	e := state[edge](g)
	set := func(wide bool) bool {
		e.granted = true
		g.do((*scenarios.Grant).Set, e.grant, g.grantEnds(wide))
		return true
	}
	g.undoneBy(func() bool { return set(true) })
	if !e.granted || g.chance(55) {
		return set(false)
	}
	e.granted = false
	g.do((*scenarios.Grant).Delete, e.grant)
	return true
}

// editListeners drops some, closes one to other namespaces, or adds one that conflicts.
func editListeners(g *generator) bool {
	e, all := state[edge](g), each(routeKinds(), routeKind.listen)
	listeners := slices.Clone(all)
	switch i := g.IntN(len(all)); g.IntN(3) {
	case 0:
		listeners = some(g, all)
	case 1:
		listeners[i] = call(scenarios.Listener.OwnNamespace, all[i])
	default:
		listeners = append(listeners, call(scenarios.HTTPListener, 80))
	}
	g.do((*scenarios.Gateway).Set, e.ref, listeners)
	g.undoneBy(func() bool {
		g.do((*scenarios.Gateway).Set, e.ref, all)
		return true
	})
	return true
}

func disturbController(g *generator) bool {
	c := pick(g, state[edge](g).controllers...)
	resource := pick(g, "referencegrants", "referencegrants", "services", sliceResource, sliceResource, "tcproutes", "httproutes", "networkservices")
	events := call(scenarios.Resource, resource)
	// lasting begins a fault that is not there yet, and owes its end.
	lasting := func(present *bool, begin, end expr) bool {
		if *present {
			return false
		}
		*present = true
		g.emit(begin)
		g.owe(func() {
			*present = false
			g.emit(end)
		})
		return true
	}
	switch g.IntN(4) {
	case 0:
		if !c.down {
			g.emit(call((*scenarios.Script).Crash, g.s, c.ref).Or((*scenarios.Script).Restart))
		}
		return !c.down
	case 1:
		return lasting(&c.down, call((*scenarios.Script).Kill, g.s, c.ref), call((*scenarios.Script).Start, g.s, c.ref))
	case 2:
		return lasting(&c.outage, call((*scenarios.Script).StopAPI, g.s, c.ref), call((*scenarios.Script).StartAPI, g.s, c.ref))
	}
	return lasting(&c.busy, call((*scenarios.Script).HoldEvents, g.s, events, c.ref),
		call(pick[any](g, (*scenarios.Script).ReleaseEvents, (*scenarios.Script).Relist), g.s, events, c.ref))
}
