package expect

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// A flow through the cloud's balancer is judged twice: the balancer must send
// each probe to a node that it may, and that node must then treat the probe as
// if the client were routed by way of it.

// balanced reports whether the flow goes through the balancer, and has not been narrowed to one node.
func (m *Model) balanced(f *history.Flow) bool {
	return f.To.Node == "" && m.h.Timeline.Balanced(f.Flow)
}

func serviceOf(f *history.Flow) string { return timeline.Namespace + "/" + f.To.Service }

// byWayOf returns the flow as one that enters the cluster at the node.
func byWayOf(f *history.Flow, node string) *history.Flow {
	narrowed := &history.Flow{Flow: f.Flow, Client: f.Client, Addr: f.Addr}
	narrowed.To.Node = node
	return narrowed
}

// health is what a node's health check may give during a span.
type health struct{ mayPass, mayFail bool }

type healthQuestion struct {
	service, node   string
	since, upToWhen int
}

func (m *Model) healthOf(service, node string, span Span) health {
	q := healthQuestion{service, node, m.epoch(span.From), m.epoch(span.To)}
	h, known := m.cloud.verdicts[q]
	if !known {
		h = m.deriveHealth(service, node, span)
		m.cloud.verdicts[q] = h
	}
	return h
}

func (m *Model) deriveHealth(service, node string, span Span) (h health) {
	host, exists := m.hosts[node]
	if !exists {
		return health{mayFail: true}
	}
	for _, t := range m.services.moments(span) {
		switch s := m.services.at(service, t); {
		case !hasBalancer(s):
			h = health{true, true}
		case !isLocal(s):
			h.mayPass = true
		default:
			for _, family := range s.Spec.IPFamilies {
				to := timeline.Destination{Via: timeline.HealthCheck, Service: s.Name, Node: node, Family: timeline.Family(family), Protocol: timeline.TCP}
				e := m.Expect(&history.Flow{Flow: timeline.Flow{From: node, To: to}, Addr: netip.AddrPortFrom(host.Addrs[0], uint16(s.Spec.HealthCheckNodePort))}, span)
				h = health{h.mayPass || e.MayBeHealthy, h.mayFail || e.MayBeUnhealthy || e.MayFail}
			}
		}
	}
	for _, f := range m.h.Faults {
		if f.Kind == history.Partitioned && f.Host == node && f.Start <= span.To && f.End > span.From {
			h = health{h.mayPass && (f.Start > span.From || f.End <= span.To), true}
		}
	}
	return h
}

// reliable returns the nodes that were members, and had to pass their health check, throughout the span.
func (m *Model) reliable(service string, span Span) []string {
	rosters := m.Rosters(service, span)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rosters[0].Zones)), func(node string) bool {
		_, always := presence(rosters, node)
		return !always || m.healthOf(service, node, span).mayFail
	})
}

type acrossQuestion struct {
	question
	firstRoster, lastRoster history.Time
}

// acrossMembers is what the flow may see by way of any member.
func (m *Model) acrossMembers(f *history.Flow, span Span) *Expectation {
	service := serviceOf(f)
	rosters := m.Rosters(service, span)
	q := acrossQuestion{question{f.From, f.To, f.Addr, m.epoch(span.From), m.epoch(span.To)}, rosters[0].At, rosters[len(rosters)-1].At}
	if e := m.cloud.across[q]; e != nil {
		return e
	}
	e := &Expectation{New: Set{}, Eligible: Set{}, MayStay: Set{}, Entries: map[string]bool{}}
	reliable := m.reliable(service, span)
	for _, r := range rosters {
		served := false
		for node := range r.Zones {
			if _, exists := m.hosts[node]; !exists {
				continue
			}
			theirs := m.Expect(byWayOf(f, node), span)
			e.New.add(theirs.New)
			e.MayStay.add(theirs.MayStay)
			if slices.Contains(reliable, node) {
				e.Eligible.add(theirs.Eligible)
			}
			e.Entries[node] = m.healthOf(service, node, span).mayPass
			e.KeepsSource, e.MaySkew, served = e.KeepsSource || theirs.KeepsSource, e.MaySkew || theirs.MaySkew, served || !theirs.MayFail
		}
		e.MayFail = e.MayFail || !served
	}
	m.cloud.across[q] = e
	return e
}

// Choices is the number of ways among which the flow's new connections are spread.
func (e *Expectation) Choices() int { return max(len(e.New), len(e.Entries), e.routes.choices) }

// passage is what a Judge remembers of a socket's way through the balancer.
type passage struct {
	// node had the socket's last probe, which was sent at the time seen.
	node string
	seen history.Time
	// forfeit means that the connection has lost its node, and with it every claim.
	forfeit bool
	// former are the nodes that the socket has left, and that may still remember it.
	former []string
}

// nextBalanced is Next for a flow through the balancer.
func (j *Judge) nextBalanced(p *history.Probe, span Span) []Finding {
	j.findings, j.chosen = j.findings[:0], history.Arrival{} // each node has an affinity of its own
	if p.Fresh || j.flow.Fresh() {
		j.passage, j.on = passage{}, history.Arrival{}
	}
	was, node := j.passage, cmp.Or(p.Entry, j.passage.node)
	// The balancer changes by itself, so it is judged as it was when the probe passed, whatever the span.
	passed := Span{span.From, max(span.To, p.Sent, p.Entered)}
	switch {
	case was.forfeit:
	case p.Entry == "" && (node == "" || !j.stream()):
		if what := Failure(p); what != "" && !j.model.acrossMembers(j.flow, passed).MayFail {
			j.find(timeline.Availability, "%s: the balancer sent it to no node", what)
			j.findings[0].Loss = true
		}
	case was.node != "" && node != was.node:
		j.leave(p, passed)
		if j.passage.forfeit = j.stream(); !j.stream() {
			j.enter(p, node, span, passed)
		}
	case j.stream() && Failure(p) != "" && j.cutOff(p, node):
		j.passage.forfeit = true
	default:
		j.enter(p, node, span, passed)
	}
	return j.findings
}

// drain is how long a detached node keeps the flow.
func (j *Judge) drain() history.Time {
	if j.stream() {
		return history.Time(j.model.h.Timeline.Cloud.Drain)
	}
	return 0
}

// drained reports whether the node was out of the balancer, with its drain run out, at some time of the span.
func (j *Judge) drained(node string, span Span) bool {
	out := history.Never
	rosters := j.model.Rosters(serviceOf(j.flow), Span{0, span.To})
	for i, r := range rosters {
		end := span.To
		if i+1 < len(rosters) {
			end = rosters[i+1].At
		}
		if r.Zones[node] != "" {
			out = history.Never
		} else if out = min(out, r.At); end >= span.From && (end >= out+j.drain() || !r.Exists) {
			return true
		}
	}
	return false
}

// cutOff reports whether the end of a drain explains the failure of a connection's probe. A
// handshake, an acknowledgement or a second copy may have gone to another node, unrecorded.
func (j *Judge) cutOff(p *history.Probe, node string) bool {
	by := max(p.Sent, p.Entered)
	if p.Fresh || p.Entry == "" || p.Outcome == history.Reset {
		by = max(by, p.Done)
	}
	return j.drained(node, Span{cmp.Or(j.passage.seen, p.Sent), by})
}

// leave judges that the balancer took the socket away from its node.
func (j *Judge) leave(p *history.Probe, passed Span) {
	old, service := j.passage.node, serviceOf(j.flow)
	allowed := j.drained(old, Span{j.passage.seen, max(p.Sent, p.Entered)})
	if !j.stream() && !allowed {
		allowed = !slices.Contains(j.model.reliable(service, passed), old)
	}
	if !allowed {
		j.find(timeline.Continuity, "the balancer moved the flow from %s, which still had a claim to it, to %s", old, p.Entry)
	}
	j.passage = passage{former: append(slices.Clip(j.passage.former), old)}
	j.on, j.released, j.dropped = history.Arrival{}, false, false
}

// enter judges that the probe went to the node, and then what the node did with it.
func (j *Judge) enter(p *history.Probe, node string, span, passed Span) {
	m, whole, service := j.model, j.flow, serviceOf(j.flow)
	stayed := j.passage.node == node
	member, _ := presence(m.Rosters(service, passed), node)
	switch {
	case !member && !stayed:
		j.find(timeline.Membership, "the balancer sent a new flow to %s, which is no member", node)
	case !member && p.Entry != "" && j.overdrained(node, passed):
		j.find(timeline.Convergence, "the balancer still sends the flow to %s, whose drain has run out", node)
	case (!stayed || !j.stream()) && !m.healthOf(service, node, passed).mayPass && len(m.reliable(service, passed)) > 0:
		j.find(timeline.Convergence, "the balancer still sends traffic to %s, which cannot pass its health check", node)
	}
	j.passage.node, j.passage.seen = node, p.Sent
	own := slices.Clone(j.findings)
	if j.flow = byWayOf(whole, node); slices.Contains(j.passage.former, node) {
		j.flow.SourcePort = p.SourcePort // to the node, it is a flow that resumes
	}
	j.findings = append(j.nextPlain(p, span), own...)
	j.flow = whole
}

// overdrained reports whether the node's drain had run out when the step before the span was applied.
func (j *Judge) overdrained(node string, span Span) bool {
	h := j.model.h
	if len(h.Steps) == 0 {
		return false
	}
	applied := min(h.Steps[h.StepAt(span.From)].Applied, span.From)
	member, _ := presence(j.model.Rosters(serviceOf(j.flow), Span{applied - j.drain(), span.To}), node)
	return !member
}
