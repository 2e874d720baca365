package expect

import (
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// derivation answers one question.
type derivation struct {
	*Model
	question
	span   Span
	client netip.Addr
	host   history.Host
	mixed  bool
}

// reading is one way in which a target may treat the flow: one version of what
// publishes its address, in one of the interpretations that Kubernetes leaves open.
type reading struct {
	backends
	declared, forbidden, local, keepsSource bool
	affinity                                timeline.Duration
}

// unpublished is the reading of an address that nothing publishes.
func unpublished() reading { return reading{backends: noBackends()} }

func (d *derivation) derive() *Expectation {
	var readings []reading
	switch d.to.Via {
	case timeline.OnHost:
		readings = d.hostPorts()
	case timeline.Direct:
		readings = []reading{d.direct()}
	default:
		readings = d.servicePorts()
	}
	if len(readings) == 0 {
		readings = []reading{unpublished()}
	}
	stream := d.to.Protocol != timeline.UDP
	e := &Expectation{
		New: Set{}, MayStay: Set{}, MustRefuse: d.has(timeline.FeatureReject), Forbidden: true, KeepsSource: true,
		Affinity: history.Never, drains: stream && d.has(timeline.FeatureTCPDrain) && d.to.Via != timeline.OnHost,
	}
	for _, r := range readings {
		e.MayStay.add(r.serving)
		if r.forbidden {
			r.backends = noBackends()
		}
		e.New.add(r.candidates)
		e.Eligible = e.Eligible.meet(r.eligible)
		if stream {
			e.MustStay = e.MustStay.meet(r.listed)
		} else {
			e.MustStay = e.MustStay.meet(r.eligible)
		}
		open := r.declared && !r.forbidden
		e.Declared = e.Declared || r.declared
		e.MayFail = e.MayFail || !r.alwaysUsable
		e.MustRefuse = e.MustRefuse && open && !r.local && len(r.candidates) == 0
		e.Forbidden = e.Forbidden && r.forbidden
		e.KeepsSource = e.KeepsSource && r.keepsSource
		e.Affinity, e.MaySkew = min(e.Affinity, history.Time(r.affinity)), e.MaySkew || r.affinity > 0
		e.drains = e.drains && open && r.local == readings[0].local
		// To a balancer, a port that is opening or closing and says 503 is the same as a closed one.
		e.MayBeHealthy, e.MayBeUnhealthy = e.MayBeHealthy || r.everReady, e.MayBeUnhealthy || !r.alwaysReady
	}
	if d.to.Via == timeline.HealthCheck {
		e = &Expectation{
			Declared: e.Declared, MayBeHealthy: e.MayBeHealthy, MayBeUnhealthy: e.MayBeUnhealthy,
			MayFail: slices.ContainsFunc(readings, func(r reading) bool { return !r.declared }),
		}
	}
	d.applyFaults(e)
	d.applyPolicies(e)
	e.Mixed = d.mixed
	e.untracked = d.mixed && d.to.Protocol == timeline.UDP && d.host.Kind != history.Outside && !d.has(timeline.FeatureUDPTracking)
	return e
}

// applyFaults excuses what the scenario's own damage explains.
func (d *derivation) applyFaults(e *Expectation) {
	e.impaired = map[netip.Addr]bool{}
	closed := map[netip.Addr]bool{} // throughout the span
	cut := false
	for _, f := range d.h.Faults {
		if f.Start > d.span.To || f.End <= d.span.From {
			continue
		}
		throughout := f.Start <= d.span.From && f.End > d.span.To
		d.mixed = d.mixed || !throughout
		switch f.Kind {
		case history.Closed, history.Dead:
			for _, addr := range d.hosts[f.Host].Addrs {
				e.impaired[addr], closed[addr] = true, f.Kind == history.Closed && throughout
			}
		case history.Partitioned:
			cut = true
			d.partition(f.Host, e)
		case history.Stopped:
			// The target's process serves health checks, and may call itself unhealthy while it starts.
			if d.to.Via == timeline.HealthCheck && f.Host == d.to.Node {
				e.MayFail, e.MayBeUnhealthy = true, true
			}
		case history.Deaf:
		}
	}
	allClosed := len(e.New) > 0 && !e.MayFail && d.has(timeline.FeatureICMPErrors)
	for backend := range e.New {
		allClosed = allClosed && closed[backend.Addr()]
		if e.impaired[backend.Addr()] {
			e.MayFail = true
			delete(e.Eligible, backend)
		}
	}
	e.MustRefuse = (e.MustRefuse || allClosed) && !cut && d.to.Protocol != timeline.SCTP
}

// partition impairs every backend whose traffic would have to enter or leave the node.
func (d *derivation) partition(node string, e *Expectation) {
	clientIn := d.host.Kind != history.Outside && d.host.Node == node
	entryIn := d.entry() == node
	e.MayFail = e.MayFail || clientIn != entryIn
	for _, host := range d.hosts {
		if backendIn := host.Node == node; host.Kind == history.Pod && (clientIn != entryIn || entryIn != backendIn) {
			for _, addr := range host.Addrs {
				e.impaired[addr] = true
			}
		}
	}
}

// entry is the node at which the flow's address is served.
func (d *derivation) entry() string {
	if d.to.Node != "" {
		return d.to.Node
	}
	return d.host.Node
}

func (d *derivation) isAddr(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr == d.addr.Addr()
}

// versions notes whether the span holds a change of any of the objects.
func versions[T any](d *derivation, s store[T], relevant func(*T) bool) [][]*T {
	objects := s.during(d.span, relevant)
	d.mixed = d.mixed || slices.ContainsFunc(objects, func(versions []*T) bool { return len(versions) > 1 })
	return objects
}
