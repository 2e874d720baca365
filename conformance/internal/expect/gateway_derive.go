package expect

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/netip"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/httprequest"
	"github.com/throughline/throughline/scenarios/timeline"
)

// rarest is the least chance, as one in so many, that a weighted backend must have for a flow to be sure to reach it.
const rarest = 256

// routedDerivation answers one question about a flow through a Gateway.
type routedDerivation struct {
	derivation
	request *timeline.Request
	e       *Expectation
	// allValid means that the flow has a rule in every mix, none of whose references may be invalid. Ruled only asks for the rule.
	allValid, ruled bool
}

func (d *routedDerivation) deriveRouted() *Expectation {
	e := &Expectation{New: Set{}, MayStay: Set{}, routes: routes{statuses: map[int]bool{}, ungranted: Set{}, beyond: d.gateways.beyond}}
	d.e, d.allValid, d.ruled = e, true, true
	holders := specs(&d.derivation, d.gateways.gateways, func(g *gatewayv1.Gateway) bool {
		if len(g.Spec.Addresses) == 0 { // the flow goes to the address in its status
			return g.Namespace == timeline.Namespace && g.Name == d.to.Service
		}
		return slices.ContainsFunc(g.Spec.Addresses, func(a gatewayv1.GatewaySpecAddress) bool { return d.isAddr(a.Value) })
	})
	switch len(holders) {
	case 0:
		d.closed()
	case 1:
		for _, g := range holders[0] {
			d.gateway(g)
		}
	default:
		e.routes.beyond = "several Gateways ask for the address " + d.addr.Addr().String()
	}
	maps.DeleteFunc(e.routes.ungranted, func(b netip.AddrPort, _ bool) bool { return e.MayStay[b] })
	stream := d.to.Protocol == timeline.TCP
	// A Gateway may cut the connections of a backend that it loses the right to.
	e.drains = stream && d.allValid && d.has(timeline.FeatureTCPDrain)
	d.applyFaults(e)
	impaired := slices.ContainsFunc(e.New.Sorted(), func(b netip.AddrPort) bool { return e.impaired[b.Addr()] })
	cut := d.during(func(f history.Fault) bool { return f.Kind == history.Partitioned })
	e.MustRefuse = stream && d.ruled && !impaired && !cut
	if d.request != nil {
		d.proxyFaults(impaired, cut)
	}
	if e.Mixed = d.mixed; e.Mixed || impaired || cut || e.routes.mayClose || len(e.routes.parts) < 2 {
		e.routes.parts = nil
	}
	return e
}

func (d *routedDerivation) during(befalls func(history.Fault) bool) bool {
	return slices.ContainsFunc(d.h.Faults, func(f history.Fault) bool { return f.Start <= d.span.To && f.End > d.span.From && befalls(f) })
}

// proxyFaults excuses what the scenario's damage does to requests, which pass the controller's own process.
func (d *routedDerivation) proxyFaults(impaired, cut bool) {
	r := &d.e.routes
	if impaired || cut {
		r.mayClose, r.statuses[http.StatusBadGateway], r.statuses[http.StatusGatewayTimeout] = true, true, true
	}
	if d.during(func(f history.Fault) bool {
		return f.Kind == history.Stopped && f.Host == timeline.GatewayController.Host()
	}) || cut {
		r.mayClose, d.e.Eligible = true, Set{}
	}
	d.e.MayFail = r.mayClose
}

// closed takes in a mix in which nothing listens. A connection that is left over may be told that nothing matches.
func (d *routedDerivation) closed() {
	d.e.routes.mayClose = true
	d.unrouted()
}

func (d *routedDerivation) unrouted() {
	d.allValid, d.ruled = false, false
	d.fails(http.StatusNotFound)
	d.e.Eligible, d.e.MustStay = Set{}, Set{}
}

func (d *routedDerivation) fails(status int) {
	if d.request != nil {
		d.e.routes.statuses[status] = true
	} else {
		d.e.MayFail = true
	}
}

func (d *routedDerivation) gateway(g *gatewayv1.Gateway) {
	served := false
	for _, class := range specsOf(&d.derivation, d.gateways.classes, "", string(valueOr(g, gatewayv1.Gateway{}).Spec.GatewayClassName)) {
		if class != nil && class.Spec.ControllerName == d.controller() {
			served = true
		} else {
			d.closed()
		}
	}
	if !served {
		return
	}
	listeners := slices.DeleteFunc(slices.Clone(g.Spec.Listeners), func(l gatewayv1.Listener) bool {
		return l.Port != int32(d.addr.Port()) || (l.Protocol == gatewayv1.UDPProtocolType) != (d.to.Protocol == timeline.UDP) || !validListener(g, l)
	})
	switch {
	case len(listeners) == 0:
		d.closed()
	case (listeners[0].Protocol == gatewayv1.HTTPProtocolType) != (d.request != nil):
		d.e.routes.beyond = "HTTP listeners take the flows that send requests, and no others"
	default:
		d.e.Declared = true
		d.listener(g, listeners)
	}
}

// listener takes in the most specific of a port's listeners.
func (d *routedDerivation) listener(g *gatewayv1.Gateway, listeners []gatewayv1.Listener) {
	var request *http.Request
	if d.request != nil {
		request = httprequest.Post(d.request, d.addr)
		listeners = slices.DeleteFunc(listeners, func(l gatewayv1.Listener) bool {
			return !hostWithin(requestedHost(request), string(valueOr(l.Hostname, "")))
		})
	}
	if len(listeners) == 0 {
		d.unrouted()
		return
	}
	l := slices.MaxFunc(listeners, func(a, b gatewayv1.Listener) int {
		return slices.Compare(hostMerits(string(valueOr(a.Hostname, ""))), hostMerits(string(valueOr(b.Hostname, ""))))
	})
	var claims [][]*claim
	for _, all := range specs(&d.derivation, d.gateways.routes, func(route *gatewayv1.HTTPRoute) bool { return route.Kind == string(l.Protocol)+"Route" }) {
		var own []*claim
		for _, route := range all {
			if route == nil {
				own = append(own, nil)
				continue
			}
			for _, ns := range specsOf(&d.derivation, d.gateways.namespaces, "", route.Namespace) {
				if own = append(own, nil); attachedTo(route, ns, g, l) {
					own[len(own)-1] = claimOf(route, request)
				}
			}
		}
		claims = append(claims, own)
	}
	possible, none := winners(claims)
	if none {
		d.unrouted()
	}
	for _, c := range possible {
		d.rule(c, g.Labels[locationLabel])
	}
}

// rule takes in a mix in which the flow is divided among the claim's references.
func (d *routedDerivation) rule(c *claim, location string) {
	e, total := d.e, 0
	var refs []reference
	for _, ref := range c.refs {
		r := d.resolveRef(c.route, ref, location)
		if e.routes.ungranted.add(r.ungranted); r.weight > 0 {
			refs, total = append(refs, r), total+r.weight
		}
	}
	if total == 0 {
		d.fails(http.StatusInternalServerError)
	}
	eligible, staying := Set{}, Set{}
	for _, r := range refs {
		fraction := float64(r.weight) / float64(total)
		always, kept, part := d.reference(r)
		staying.add(kept)
		part.Fraction = fraction
		e.routes.parts = joinPart(e.routes.parts, part)
		if odds := int(math.Ceil(float64(len(part.Backends)) / fraction)); odds <= rarest || len(refs) == 1 {
			eligible.add(always)
			e.routes.choices = max(e.routes.choices, odds)
		}
	}
	e.Eligible, e.MustStay = e.Eligible.meet(eligible), e.MustStay.meet(staying)
}

// reference takes in what the reference may do. It returns the backends that always take
// new traffic, those that always keep their flows, and the part that it is if nothing changes.
func (d *routedDerivation) reference(r reference) (always, kept Set, part Part) {
	part.Backends = Set{}
	failed := func(status int) {
		if d.fails(status); d.request != nil {
			part.Status = cmp.Or(part.Status, status)
		}
	}
	if len(r.faults) > 0 {
		failed(http.StatusInternalServerError)
		always, kept, d.allValid = Set{}, Set{}, false
	}
	for _, b := range r.valid {
		d.e.New.add(b.candidates)
		d.e.MayStay.add(b.serving)
		part.Backends.add(b.candidates)
		if always = always.meet(b.eligible); d.to.Protocol == timeline.UDP {
			kept = kept.meet(b.eligible)
		} else {
			kept = kept.meet(b.listed)
		}
		if !b.alwaysUsable {
			failed(http.StatusServiceUnavailable)
		}
	}
	// Such a part is neither all served nor all failed, so that its size tells nothing.
	d.mixed = d.mixed || len(part.Backends) > 0 && slices.ContainsFunc(r.valid, func(b backends) bool { return !b.alwaysUsable })
	return always, kept, part
}

// joinPart merges the parts that traffic could not tell apart.
func joinPart(parts []Part, p Part) []Part {
	parts = slices.DeleteFunc(parts, func(o Part) bool {
		same := len(o.Backends)+len(p.Backends) == 0 && o.Status == p.Status
		for backend := range o.Backends {
			same = same || p.Backends[backend]
		}
		if same {
			p.Backends.add(o.Backends)
			p.Fraction += o.Fraction
		}
		return same
	})
	return append(parts, p)
}
