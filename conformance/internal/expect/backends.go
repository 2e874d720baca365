package expect

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// backends sums up one Service port's slices, over all mixes of their versions.
// A slice changes atomically and the slices apart from each other, so what holds
// in every mix is what holds in every version of some one slice.
type backends struct {
	// candidates take new connections in some mix, and eligible in all.
	candidates, eligible Set
	// serving is so in some mix, on any node. listed is ready or terminating in all.
	serving, listed                      Set
	everReady, alwaysReady, alwaysUsable bool
}

func noBackends() backends {
	return backends{candidates: Set{}, eligible: Set{}, serving: Set{}, listed: Set{}}
}

// endpoints is one version of one slice.
type endpoints struct{ ready, fallback, serving, listed Set }

func (d *derivation) backendsOf(s *corev1.Service, port *corev1.ServicePort, local bool) backends {
	return d.backendsIn(corev1.IPFamily(d.to.Family), s, port, local)
}

func (d *derivation) backendsIn(family corev1.IPFamily, s *corev1.Service, port *corev1.ServicePort, local bool) backends {
	b := noBackends()
	everReady, everFallback, alwaysServing := Set{}, Set{}, Set{}
	for _, all := range versions(d, d.slices, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Namespace == s.Namespace && slice.Labels[discoveryv1.LabelServiceName] == s.Name && string(slice.AddressType) == string(family)
	}) {
		var ready, usable, listed Set
		hasReady, hasUsable := true, true
		for _, slice := range all {
			e := d.endpointsOf(slice, port, local)
			everReady.add(e.ready)
			everFallback.add(e.fallback)
			b.serving.add(e.serving)
			ready, listed, hasReady = ready.meet(e.ready), listed.meet(e.listed), hasReady && len(e.ready) > 0
			e.fallback.add(e.ready)
			usable, hasUsable = usable.meet(e.fallback), hasUsable && len(e.fallback) > 0
		}
		b.eligible.add(ready)
		b.listed.add(listed)
		alwaysServing.add(usable)
		b.alwaysReady, b.alwaysUsable = b.alwaysReady || hasReady, b.alwaysUsable || hasUsable
	}
	b.everReady = len(everReady) > 0
	b.candidates.add(everReady)
	if !b.alwaysReady {
		b.candidates.add(everFallback)
	}
	if !d.has(timeline.FeatureTerminating) {
		b.alwaysUsable = b.alwaysReady
		return b
	}
	// A terminating endpoint is eligible for as long as no other is ready.
	for backend := range alwaysServing {
		if len(everReady) == 0 || len(everReady) == 1 && everReady[backend] {
			b.eligible[backend] = true
		}
	}
	return b
}

func (d *derivation) endpointsOf(slice *discoveryv1.EndpointSlice, port *corev1.ServicePort, local bool) endpoints {
	e := endpoints{Set{}, Set{}, Set{}, Set{}}
	if slice == nil {
		return e
	}
	for _, p := range slice.Ports {
		samePort := valueOr(p.Name, "") == port.Name && valueOr(p.Protocol, corev1.ProtocolTCP) == port.Protocol
		if p.Port == nil || !samePort && d.to.Via != timeline.HealthCheck {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 {
				continue
			}
			addr, err := netip.ParseAddr(endpoint.Addresses[0])
			if err != nil {
				continue
			}
			backend, c := netip.AddrPortFrom(addr, uint16(*p.Port)), endpoint.Conditions
			ready, terminating := valueOr(c.Ready, true), valueOr(c.Terminating, false)
			serving := ready || valueOr(c.Serving, true)
			inScope := !local || valueOr(endpoint.NodeName, "") == d.entry()
			include(e.serving, backend, serving)
			include(e.ready, backend, inScope && ready)
			include(e.fallback, backend, inScope && !ready && serving && terminating)
			include(e.listed, backend, inScope && (ready || terminating && d.has(timeline.FeatureTerminating)))
		}
	}
	return e
}

func include(s Set, backend netip.AddrPort, condition bool) {
	if condition {
		s[backend] = true
	}
}

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}
