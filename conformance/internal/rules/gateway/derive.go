package gateway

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
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/members"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

// rarest is the least chance, as one in so many, that a weighted backend must have for a flow to be sure to reach it.
const rarest = 256

// derivation answers one question about a flow through a Gateway.
type derivation struct {
	*service.Query
	model   *Model
	request *timeline.Request
	// serverName is empty without TLS.
	serverName string
	e          *service.Expectation
	routing    *routing
	// allValid means that the flow has a rule in every mix, none of whose references may be invalid. Ruled only asks for the rule.
	allValid, ruled bool
}

func (d *derivation) derive() *service.Expectation {
	d.routing = &routing{statuses: map[int]bool{}, ungranted: oracle.Set{}, beyond: d.model.beyond, certificates: noCertificates()}
	e := &service.Expectation{New: oracle.Set{}, MayStay: oracle.Set{}, Detail: d.routing}
	d.e, d.allValid, d.ruled = e, true, true
	holders := oracle.Specs(&d.Window, d.model.gateways, func(g *gatewayv1.Gateway) bool {
		if len(g.Spec.Addresses) == 0 { // the flow goes to the address in its status
			return g.Namespace == timeline.Namespace && g.Name == d.To.Service
		}
		return slices.ContainsFunc(g.Spec.Addresses, func(a gatewayv1.GatewaySpecAddress) bool { return d.IsAddr(a.Value) })
	})
	switch len(holders) {
	case 0:
		d.closed()
	case 1:
		for _, g := range holders[0] {
			d.gateway(g)
		}
	default:
		d.routing.beyond = "several Gateways ask for the address " + d.Addr.Addr().String()
	}
	maps.DeleteFunc(d.routing.ungranted, func(b netip.AddrPort, _ bool) bool { return e.MayStay[b] })
	stream := d.To.Protocol == timeline.TCP
	// A Gateway may cut the connections of a backend that it loses the right to.
	e.Drains = stream && d.allValid && d.Has(timeline.FeatureTCPDrain)
	d.ApplyFaults(e)
	impaired := slices.ContainsFunc(e.New.Sorted(), func(b netip.AddrPort) bool { return e.Impaired[b.Addr()] })
	cut := d.during(func(f history.Fault) bool { return f.Kind == history.Partitioned })
	e.MustRefuse = stream && d.ruled && !impaired && !cut
	if len(d.routing.certificates.faults) > 0 { // what is left of the listener is for the implementation to say
		d.closed()
		e.Drains = false
	}
	if stopped := d.filtered(); d.request != nil || d.serverName != "" {
		d.proxyFaults(impaired || stopped, cut)
	}
	e.Mixed = d.Mixed
	if e.Mixed || impaired || cut || d.routing.mayClose || len(d.routing.parts) < 2 {
		d.routing.parts = nil
	}
	return e
}

func (d *derivation) during(applies func(history.Fault) bool) bool {
	return slices.ContainsFunc(d.H.Faults, func(f history.Fault) bool { return f.Start <= d.Span.To && f.End > d.Span.From && applies(f) })
}

// filtered applies network policy, and reports whether that may stop the flow.
func (d *derivation) filtered() bool {
	if d.Filter == nil {
		return false
	}
	mayFail := d.e.MayFail
	d.e.MayFail = false
	d.Filter.Narrow(d.Query, d.e)
	stops := d.e.MayFail
	d.e.MayFail, d.Mixed = mayFail || stops, d.Mixed || stops
	return stops
}

// proxyFaults excuses what the scenario's damage does to requests and to TLS, which pass the controller's own process.
func (d *derivation) proxyFaults(impaired, cut bool) {
	r := d.routing
	if impaired || cut {
		r.mayClose, r.statuses[http.StatusBadGateway], r.statuses[http.StatusGatewayTimeout] = true, true, true
		r.statuses[http.StatusServiceUnavailable] = true
	}
	if d.during(func(f history.Fault) bool {
		return f.Kind == history.Stopped && f.Host == timeline.GatewayController.Host()
	}) || cut {
		r.mayClose, d.e.Eligible, d.e.MustStay, d.e.Drains, d.e.MustRefuse = true, oracle.Set{}, oracle.Set{}, false, false
	}
	d.e.MayFail = r.mayClose || d.request == nil && d.e.MayFail
}

// closed takes in a mix in which nothing listens. A connection that is left over may be told that nothing matches.
func (d *derivation) closed() {
	d.routing.mayClose = true
	d.unrouted()
}

func (d *derivation) unrouted() {
	d.allValid, d.ruled, d.routing.unrouted = false, false, true
	d.fails(http.StatusNotFound)
	d.e.Eligible, d.e.MustStay = oracle.Set{}, oracle.Set{}
}

func (d *derivation) fails(status int) {
	if d.request != nil {
		d.routing.statuses[status] = true
	} else {
		d.e.MayFail = true
	}
}

func (d *derivation) gateway(g *gatewayv1.Gateway) {
	served := false
	for _, class := range oracle.SpecsOf(&d.Window, d.model.classes, "", string(oracle.ValueOr(g, gatewayv1.Gateway{}).Spec.GatewayClassName)) {
		if class != nil && class.Spec.ControllerName == d.model.controller() {
			served = true
		} else {
			d.closed()
		}
	}
	if !served {
		return
	}
	listeners := slices.DeleteFunc(slices.Clone(g.Spec.Listeners), func(l gatewayv1.Listener) bool {
		return l.Port != int32(d.Addr.Port()) || (l.Protocol == gatewayv1.UDPProtocolType) != (d.To.Protocol == timeline.UDP) || !validListener(g, l)
	})
	switch {
	case len(listeners) == 0:
		d.closed()
	case speaksTLS(listeners[0]) != (d.serverName != ""):
		d.routing.beyond = "HTTPS and TLS listeners take the flows that speak TLS, and no others"
	default:
		d.e.Declared = true
		d.listener(g, listeners)
	}
}

// listener takes in the most specific of a port's listeners.
func (d *derivation) listener(g *gatewayv1.Gateway, listeners []gatewayv1.Listener) {
	var request *http.Request
	if d.request != nil || d.serverName != "" {
		// A TLSRoute's hostnames match a server name as an HTTPRoute's match a request's host.
		request = httprequest.Post(cmp.Or(d.request, &timeline.Request{Host: d.serverName, Path: "/"}), d.Addr)
		listeners = slices.DeleteFunc(listeners, func(l gatewayv1.Listener) bool {
			return !hostWithin(requestedHost(request), string(oracle.ValueOr(l.Hostname, "")))
		})
	}
	if len(listeners) == 0 {
		d.routing.mayClose = d.routing.mayClose || d.serverName != ""
		d.unrouted()
		return
	}
	l := slices.MaxFunc(listeners, func(a, b gatewayv1.Listener) int {
		return slices.Compare(hostMerits(string(oracle.ValueOr(a.Hostname, ""))), hostMerits(string(oracle.ValueOr(b.Hostname, ""))))
	})
	if (routeKinds[l.Protocol] == "HTTPRoute") != (d.request != nil) {
		d.routing.beyond = "HTTP listeners take the flows that send requests, and no others"
		return
	}
	if speaksTLS(l) {
		d.certificatesOf(g, l, &d.routing.certificates)
	}
	var claims [][]*claim
	for _, all := range oracle.Specs(&d.Window, d.model.routes, func(route *gatewayv1.HTTPRoute) bool { return route.Kind == routeKinds[l.Protocol] }) {
		var own []*claim
		for _, route := range all {
			if route == nil {
				own = append(own, nil)
				continue
			}
			for _, ns := range oracle.SpecsOf(&d.Window, d.Namespaces, "", route.Namespace) {
				own = append(own, nil)
				if attachedTo(route, ns, g, l) {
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
		d.rule(c, g.Labels[members.LocationLabel])
	}
}

// rule takes in a mix in which the flow is divided among the claim's references.
func (d *derivation) rule(c *claim, location string) {
	e, total := d.e, 0
	var refs []reference
	for _, ref := range c.refs {
		r := d.resolveRef(c.route, ref, location)
		d.routing.ungranted.Add(r.ungranted)
		if r.weight > 0 {
			refs, total = append(refs, r), total+r.weight
		}
	}
	if total == 0 {
		d.fails(http.StatusInternalServerError)
	}
	eligible, staying := oracle.Set{}, oracle.Set{}
	for _, r := range refs {
		fraction := float64(r.weight) / float64(total)
		always, kept, share := d.reference(r)
		staying.Add(kept)
		share.Fraction = fraction
		d.routing.parts = joinPart(d.routing.parts, share)
		if odds := int(math.Ceil(float64(len(share.Backends)) / fraction)); odds <= rarest || len(refs) == 1 {
			eligible.Add(always)
			d.routing.choices = max(d.routing.choices, odds)
		}
	}
	e.Eligible, e.MustStay = e.Eligible.Meet(eligible), e.MustStay.Meet(staying)
}

// reference takes in what the reference may do. It returns the backends that always take
// new traffic, those that always keep their flows, and the part that it is if nothing changes.
func (d *derivation) reference(r reference) (always, kept oracle.Set, share part) {
	share.Backends = oracle.Set{}
	failed := func(status int) {
		d.fails(status)
		if d.request != nil {
			share.Status = cmp.Or(share.Status, status)
		}
	}
	if len(r.faults) > 0 {
		failed(http.StatusInternalServerError)
		always, kept, d.allValid = oracle.Set{}, oracle.Set{}, false
	}
	for _, b := range r.valid {
		d.e.New.Add(b.Candidates)
		d.e.MayStay.Add(b.Serving)
		share.Backends.Add(b.Candidates)
		always = always.Meet(b.Eligible)
		if d.To.Protocol == timeline.UDP {
			kept = kept.Meet(b.Eligible)
		} else {
			kept = kept.Meet(b.Listed)
		}
		if !b.AlwaysUsable {
			failed(http.StatusServiceUnavailable)
		}
	}
	// Such a part is neither all served nor all failed, so that its size tells nothing.
	d.Mixed = d.Mixed || len(share.Backends) > 0 && slices.ContainsFunc(r.valid, func(b service.Backends) bool { return !b.AlwaysUsable })
	return always, kept, share
}

// joinPart merges the parts that traffic could not tell apart.
func joinPart(parts []part, p part) []part {
	parts = slices.DeleteFunc(parts, func(o part) bool {
		same := len(o.Backends)+len(p.Backends) == 0 && o.Status == p.Status
		for backend := range o.Backends {
			same = same || p.Backends[backend]
		}
		if same {
			p.Backends.Add(o.Backends)
			p.Fraction += o.Fraction
		}
		return same
	})
	return append(parts, p)
}
