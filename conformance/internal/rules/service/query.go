package service

import (
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Query works out what one flow may see during one span.
type Query struct {
	*Model
	oracle.Window
	To     timeline.Destination
	Addr   netip.AddrPort
	Client netip.Addr
	// Host is the client's.
	Host history.Host
	// proxied means that a Service has the address with the ipMode Proxy.
	proxied bool
}

// Query begins one about the flow, as if it had that protocol.
func (m *Model) Query(f *history.Flow, protocol timeline.Protocol, span oracle.Span) *Query {
	q := &Query{Model: m, Window: oracle.Window{Span: span}, To: f.To, Addr: f.Addr, Client: f.Client, Host: m.Hosts[f.From]}
	q.To.Protocol = protocol
	return q
}

// reading is one way in which a target may treat the flow: one version of what
// publishes its address, in one of the interpretations that Kubernetes leaves open.
type reading struct {
	Backends
	declared, forbidden, local, keepsSource bool
	affinity                                timeline.Duration
}

// unpublished is the reading of an address that nothing publishes.
func unpublished() reading { return reading{Backends: noBackends()} }

func (q *Query) derive() *Expectation {
	var readings []reading
	switch via := q.To.Via; {
	case via == timeline.OnHost:
		readings = q.hostPorts()
	case via == timeline.HealthCheck && q.To.Service == "":
		readings = []reading{q.proxyHealth()}
	case via == timeline.Direct:
		readings = []reading{q.direct()}
	default:
		readings = q.servicePorts()
	}
	if len(readings) == 0 || q.atUnlistedAddress() {
		readings = append(readings, unpublished())
	}
	stream := q.To.Protocol != timeline.UDP
	e := &Expectation{
		New: oracle.Set{}, MayStay: oracle.Set{}, MustRefuse: q.Has(timeline.FeatureReject), Forbidden: true, KeepsSource: true,
		Affinity: history.Never, Drains: stream && q.Has(timeline.FeatureTCPDrain) && q.To.Via != timeline.OnHost,
	}
	for _, r := range readings {
		e.MayStay.Add(r.Serving)
		if r.forbidden {
			r.Backends = noBackends()
		}
		e.New.Add(r.Candidates)
		e.Eligible = e.Eligible.Meet(r.Eligible)
		if stream {
			e.MustStay = e.MustStay.Meet(r.Listed)
		} else {
			e.MustStay = e.MustStay.Meet(r.Eligible)
		}
		open := r.declared && !r.forbidden
		e.Declared = e.Declared || r.declared
		e.MayFail = e.MayFail || !r.AlwaysUsable
		e.MustRefuse = e.MustRefuse && open && !r.local && len(r.Candidates) == 0
		e.Forbidden = e.Forbidden && r.forbidden
		e.KeepsSource = e.KeepsSource && r.keepsSource
		e.Affinity, e.MaySkew = min(e.Affinity, history.Time(r.affinity)), e.MaySkew || r.affinity > 0
		e.Drains = e.Drains && open && r.local == readings[0].local
		// To a balancer, a port that is opening or closing and says 503 is the same as a closed one.
		e.MayBeHealthy, e.MayBeUnhealthy = e.MayBeHealthy || r.everReady, e.MayBeUnhealthy || !r.alwaysReady
	}
	if q.To.Via == timeline.HealthCheck {
		e = &Expectation{
			Declared: e.Declared, MayBeHealthy: e.MayBeHealthy, MayBeUnhealthy: e.MayBeUnhealthy,
			MayFail: slices.ContainsFunc(readings, func(r reading) bool { return !r.declared }),
		}
	}
	q.ApplyFaults(e)
	if q.Filter != nil {
		q.Filter.Narrow(q, e)
	}
	e.Mixed, e.proxied = q.Mixed, q.proxied
	e.untracked = q.Mixed && q.To.Protocol == timeline.UDP && q.Host.Kind != history.Outside && !q.Has(timeline.FeatureUDPTracking)
	return e
}

// ApplyFaults excuses what the scenario's own damage explains.
func (q *Query) ApplyFaults(e *Expectation) {
	e.Impaired = map[netip.Addr]bool{}
	closed := map[netip.Addr]bool{} // throughout the span
	cut := false
	for _, f := range q.H.Faults {
		if f.Start > q.Span.To || f.End <= q.Span.From {
			continue
		}
		throughout := f.Start <= q.Span.From && f.End > q.Span.To
		q.Mixed = q.Mixed || !throughout
		switch f.Kind {
		case history.Closed, history.Dead:
			for _, addr := range q.Hosts[f.Host].Addrs {
				e.Impaired[addr], closed[addr] = true, f.Kind == history.Closed && throughout
			}
		case history.Partitioned:
			cut = true
			q.partition(f.Host, e)
		case history.Wiped:
			cut = true
			q.wipe(f.Host, e)
		case history.Congested:
			cut, e.MayFail, e.Eligible = true, true, oracle.Set{}
		case history.Stopped:
			// The target's process serves health checks, and may call itself unhealthy while it starts.
			if q.To.Via == timeline.HealthCheck && f.Host == q.To.Node {
				e.MayFail, e.MayBeUnhealthy = true, true
			}
		case history.Disconnected:
		}
	}
	allClosed := len(e.New) > 0 && !e.MayFail && q.Has(timeline.FeatureICMPErrors)
	for backend := range e.New {
		allClosed = allClosed && closed[backend.Addr()]
		if e.Impaired[backend.Addr()] {
			e.MayFail = true
			delete(e.Eligible, backend)
		}
	}
	e.MustRefuse = (e.MustRefuse || allClosed) && !cut && q.To.Protocol != timeline.SCTP
}

// partition impairs every backend whose traffic would have to enter or leave the node.
func (q *Query) partition(node string, e *Expectation) {
	clientIn := q.Host.Kind != history.Outside && q.Host.Node == node
	entryIn := q.Entry() == node
	e.MayFail = e.MayFail || clientIn != entryIn
	for _, host := range q.Hosts {
		if backendIn := host.Node == node; host.Kind == history.Pod && (clientIn != entryIn || entryIn != backendIn) {
			for _, addr := range host.Addrs {
				e.Impaired[addr] = true
			}
		}
	}
}

// wipe impairs every backend whose traffic passes the node, which has forgotten how it translated that.
func (q *Query) wipe(node string, e *Expectation) {
	onWay := q.Entry() == node || q.Host.Kind != history.Outside && q.Host.Node == node
	e.MayFail, e.KeepsSource, e.Affinity = e.MayFail || onWay, e.KeepsSource && !onWay, 0
	for _, host := range q.Hosts {
		if host.Kind == history.Pod && (onWay || host.Node == node) {
			for _, addr := range host.Addrs {
				e.Impaired[addr] = true
			}
		}
	}
}

// Entry is the node at which the flow's address is served.
func (q *Query) Entry() string {
	if q.To.Node != "" {
		return q.To.Node
	}
	return q.Host.Node
}

// IsAddr reports whether the text is the address that the flow goes to.
func (q *Query) IsAddr(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr == q.Addr.Addr()
}
