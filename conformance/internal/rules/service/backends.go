package service

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Backends sums up one Service port's slices, over all mixes of their versions.
// A slice changes atomically and the slices apart from each other, so what holds
// in every mix is what holds in every version of some one slice.
type Backends struct {
	// Candidates take new connections in some mix, and Eligible in all.
	Candidates, Eligible oracle.Set
	// Serving is so in some mix, on any node. Listed is ready or terminating in all.
	Serving, Listed oracle.Set
	// AlwaysUsable means that every mix has a candidate.
	AlwaysUsable           bool
	everReady, alwaysReady bool
}

func noBackends() Backends {
	return Backends{Candidates: oracle.Set{}, Eligible: oracle.Set{}, Serving: oracle.Set{}, Listed: oracle.Set{}}
}

// endpoints is one version of one slice.
type endpoints struct {
	ready, fallback, serving, listed, unready oracle.Set
	// hints has an entry for each that is ready.
	hints []hint
}

func (q *Query) backendsOf(s *corev1.Service, port *corev1.ServicePort, local bool) Backends {
	return q.BackendsIn(corev1.IPFamily(q.To.Family), s, port, local)
}

// BackendsIn reads the slices of one family. With local, only those on the node of entry take new connections.
func (q *Query) BackendsIn(family corev1.IPFamily, s *corev1.Service, port *corev1.ServicePort, local bool) Backends {
	b := noBackends()
	var hinted []hint
	everReady, everFallback, alwaysServing := oracle.Set{}, oracle.Set{}, oracle.Set{}
	for _, versions := range q.readSlices(family, s, port, local) {
		var ready, usable, listed oracle.Set
		hasReady, hasUsable := true, true
		for _, e := range versions {
			hinted = append(hinted, e.hints...)
			everReady.Add(e.ready)
			everFallback.Add(e.fallback)
			b.Serving.Add(e.serving)
			ready, listed, hasReady = ready.Meet(e.ready), listed.Meet(e.listed), hasReady && len(e.ready) > 0
			e.fallback.Add(e.ready)
			usable, hasUsable = usable.Meet(e.fallback), hasUsable && len(e.fallback) > 0
		}
		b.Eligible.Add(ready)
		b.Listed.Add(listed)
		alwaysServing.Add(usable)
		b.alwaysReady, b.AlwaysUsable = b.alwaysReady || hasReady, b.AlwaysUsable || hasUsable
	}
	b.everReady = len(everReady) > 0
	b.Candidates.Add(everReady)
	if !local {
		defer q.followHints(b, hinted)
	}
	if !b.alwaysReady {
		b.Candidates.Add(everFallback)
	}
	if !q.Has(timeline.FeatureTerminating) {
		b.AlwaysUsable = b.alwaysReady
		return b
	}
	// A terminating endpoint is eligible for as long as no other is ready.
	for backend := range alwaysServing {
		if len(everReady) == 0 || len(everReady) == 1 && everReady[backend] {
			b.Eligible[backend] = true
		}
	}
	return b
}

// readSlices returns every way in which a target may read each of the port's slices. It may pass
// over one that is labelled headless, and may believe either of two that disagree about an endpoint.
func (q *Query) readSlices(family corev1.IPFamily, s *corev1.Service, port *corev1.ServicePort, local bool) (read [][]endpoints) {
	all := oracle.Versions(&q.Window, q.Slices, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Namespace == s.Namespace && slice.Labels[discoveryv1.LabelServiceName] == s.Name && string(slice.AddressType) == string(family)
	})
	unreadyIn := map[netip.AddrPort][]int{}
	for i, versions := range all {
		read = append(read, nil)
		for _, slice := range versions {
			e := q.endpointsOf(slice, port, local)
			read[i] = append(read[i], e)
			for backend := range e.unready {
				unreadyIn[backend] = append(unreadyIn[backend], i)
			}
			if _, marked := oracle.ValueOr(slice, discoveryv1.EndpointSlice{}).Labels[corev1.IsHeadlessService]; marked {
				read[i] = append(read[i], q.endpointsOf(nil, port, local))
			}
		}
	}
	for i, versions := range all {
		disputed := func(backend netip.AddrPort) bool {
			return slices.ContainsFunc(unreadyIn[backend], func(other int) bool { return other != i })
		}
		for _, slice := range versions {
			if len(unreadyIn) > 0 && len(all) > 1 {
				e := q.endpointsOf(slice, port, local)
				for backend := range e.ready {
					if disputed(backend) {
						delete(e.ready, backend)
						delete(e.listed, backend)
					}
				}
				read[i] = append(read[i], e)
			}
		}
	}
	return read
}

func (q *Query) endpointsOf(slice *discoveryv1.EndpointSlice, port *corev1.ServicePort, local bool) endpoints {
	e := endpoints{ready: oracle.Set{}, fallback: oracle.Set{}, serving: oracle.Set{}, listed: oracle.Set{}, unready: oracle.Set{}}
	if slice == nil {
		return e
	}
	for _, p := range slice.Ports {
		samePort := oracle.ValueOr(p.Name, "") == port.Name && oracle.ValueOr(p.Protocol, corev1.ProtocolTCP) == port.Protocol
		if p.Port == nil || !samePort && q.To.Via != timeline.HealthCheck {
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
			ready, terminating := oracle.ValueOr(c.Ready, true), oracle.ValueOr(c.Terminating, false)
			serving := ready || oracle.ValueOr(c.Serving, true)
			inScope := !local || oracle.ValueOr(endpoint.NodeName, "") == q.Entry()
			if ready {
				e.hints = append(e.hints, hint{backend, oracle.ValueOr(endpoint.Hints, discoveryv1.EndpointHints{})})
			}
			e.unready.Include(backend, !ready)
			e.serving.Include(backend, serving)
			e.ready.Include(backend, inScope && ready)
			e.fallback.Include(backend, inScope && !ready && serving && terminating)
			e.listed.Include(backend, inScope && (ready || terminating && q.Has(timeline.FeatureTerminating)))
		}
	}
	return e
}
