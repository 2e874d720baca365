package expect

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Finding is one way in which one probe broke a promise.
type Finding struct {
	Promise timeline.Promise
	Text    string
	// Loss marks a finding that a packet dropped by the testbed would explain.
	Loss bool
}

// Judge follows one flow, probe by probe.
type Judge struct {
	model *Model
	flow  *history.Flow

	// settled is the moment whose state the present probe is held to. Opened is the same
	// for the first packet that the network can take for one of the present socket's.
	settled, opened history.Time
	// on is the last arrival through the flow's present socket.
	on history.Arrival
	// released means that the socket's backend has been invalid, so that it is owed nothing more.
	released bool
	// dropped means that the socket has already lost a datagram on leaving its backend.
	dropped bool
	// astray means that the socket may have moved, unseen, to a backend that the scenario has damaged or that policy hides.
	astray bool
	// chosen is the backend that affinity picked, and when it was last used.
	chosen history.Arrival
	// passage is the socket's way through a cloud's balancer.
	passage passage

	findings []Finding
}

// Judge returns a judge for the flow, which must be shown its probes in order.
func (m *Model) Judge(f *history.Flow) *Judge { return &Judge{model: m, flow: f} }

// Fork returns a judge that goes on from the same point, and leaves this one where it is.
func (j *Judge) Fork() *Judge {
	fork := *j
	fork.findings = nil
	return &fork
}

// Backend returns the backend that the flow's socket is on, if it has one.
func (j *Judge) Backend() netip.AddrPort { return j.on.Backend }

// Next judges the flow's next probe against every state in the span. The result is valid until the next call.
func (j *Judge) Next(p *history.Probe, span Span) []Finding {
	j.settled = min(span.From, j.model.Settled(j.flow, p.Sent))
	if !j.stream() && j.flow.SourcePort != 0 {
		j.opened = j.model.portSettled(j.flow)
	} else if p.Fresh {
		j.opened = j.settled
	}
	switch {
	case routed(j.flow):
		j.findings = j.nextRouted(p, span)
	case j.model.balanced(j.flow):
		j.findings = j.nextBalanced(p, span)
	default:
		j.findings = j.nextPlain(p, span)
	}
	if p.Defect == "" && j.flow.To.Via != timeline.HealthCheck {
		j.payload(p)
	}
	return j.findings
}

// payload judges what holds for a probe whichever way it took.
func (j *Judge) payload(p *history.Probe) {
	if p.Corrupt {
		j.find(timeline.Integrity, "a payload of %d bytes arrived changed", p.Size)
	}
	if p.Outcome == history.Answered && len(p.Arrivals) == 0 && (j.flow.HTTP == nil || p.Status == http.StatusOK) {
		j.find(timeline.Membership, "a probe was answered, though no backend received it")
	}
}

// sinceOpened is what the present socket may have seen in its whole life, up to the end of the span.
func (j *Judge) sinceOpened(span Span) *Expectation {
	return j.model.Expect(j.flow, Span{min(j.opened, span.From), span.To})
}

// nextPlain judges a probe by its flow's expectation alone.
func (j *Judge) nextPlain(p *history.Probe, span Span) []Finding {
	j.findings = j.findings[:0]
	e := j.model.Expect(j.flow, span)
	if p.Fresh || j.flow.Fresh() {
		j.on, j.released, j.dropped, j.astray = history.Arrival{}, false, false, false
	}
	if j.stream() && j.on.Backend.IsValid() && !j.model.Expect(j.flow, At(p.Sent)).protects(j.on.Backend) {
		j.released = true
	}
	switch {
	case j.flow.To.Via == timeline.HealthCheck:
		j.health(p, e)
	case p.Defect != "":
		for _, a := range p.Arrivals {
			j.find(timeline.Integrity, "a packet with %s was delivered to %s", p.Defect, name(a))
		}
	default:
		for _, a := range p.Arrivals {
			before := len(j.findings)
			j.arrival(a, e, span)
			if len(j.findings) == before {
				j.source(p, a, e, span)
			}
		}
		// The change that freed the flow may have taken effect only after it was last seen on its backend.
		if Failure(p) != "" && j.settled < span.From && j.strays(p, j.model.Expect(j.flow, Span{j.settled, span.To})) {
			j.on, j.astray = history.Arrival{}, true
		}
		j.outcome(p, e)
		if n := len(p.Arrivals); n > 0 {
			if j.on.Backend != p.Arrivals[n-1].Backend {
				j.released = false
			}
			j.on, j.dropped = p.Arrivals[n-1], j.dropped && p.Outcome != history.Answered
		}
	}
	return j.findings
}

func (j *Judge) find(promise timeline.Promise, format string, args ...any) {
	j.findings = append(j.findings, Finding{Promise: promise, Text: fmt.Sprintf(format, args...)})
}

func (j *Judge) stream() bool { return j.flow.To.Protocol != timeline.UDP }

func (j *Judge) protected(e *Expectation) bool {
	return j.on.Backend.IsValid() && !j.released && e.protects(j.on.Backend)
}

func name(a history.Arrival) string { return fmt.Sprintf("%s (%s)", a.Pod, a.Backend) }

func (j *Judge) arrival(a history.Arrival, e *Expectation, span Span) {
	stayed := a.Backend == j.on.Backend
	// To the network, a UDP socket that takes over a port continues the flow of the last one.
	resumed := !j.stream() && (j.flow.SourcePort != 0 || j.astray) && !j.on.Backend.IsValid() && j.sinceOpened(span).New[a.Backend]
	switch {
	case a.Protocol != j.flow.To.Protocol:
		j.find(timeline.Separation, "%s arrived at %s as %s", j.flow.To.Protocol, name(a), a.Protocol)
	case j.forbids(a, span) && (e.revokes || !stayed && (!resumed || j.flow.SourcePort == 0)):
		j.find(timeline.Isolation, "%s reached %s, though network policy forbids it", j.flow.Client, name(a))
	case stayed && j.stream(), (stayed || resumed) && e.MayStay[a.Backend]:
	case !e.New[a.Backend]:
		j.misdelivery(a, stayed, e, span)
	case stayed, e.untracked && (j.flow.Mode == timeline.Unconnected || j.flow.Mode == timeline.OneWay):
	case j.protected(e):
		j.find(timeline.Continuity, "the flow moved from %s, which was still valid, to %s", name(j.on), name(a))
	default:
		j.choice(a, e)
	}
}

// forbids judges by the time of the arrival, since a lost answer must not let later changes excuse it.
func (j *Judge) forbids(a history.Arrival, span Span) bool {
	return j.model.enforces() && !j.model.Expect(j.flow, Span{span.From, min(span.To, max(a.At, span.From))}).ruling(a.Backend).may
}

// misdelivery names the promise that an arrival at a backend which is not allowed breaks.
func (j *Judge) misdelivery(a history.Arrival, stayed bool, e *Expectation, span Span) {
	own := j.flow.To.Protocol
	former := j.model.wasBackend(j.flow, a.Backend, span.To)
	if stayed && former {
		j.find(timeline.Convergence, "the flow still reaches %s, which is no longer its backend", name(a))
		return
	}
	if e.Forbidden {
		j.find(timeline.Isolation, "%s is outside the source ranges, yet reached %s", j.flow.Client, name(a))
		return
	}
	for _, other := range []timeline.Protocol{timeline.TCP, timeline.UDP, timeline.SCTP} {
		switch theirs := j.model.expect(j.flow, other, span); {
		case other == own:
		case theirs.MayStay[a.Backend] && (!former || !e.Declared):
			j.find(timeline.Separation, "%s reached %s, which is a backend for %s on this port, not for %s", own, name(a), other, own)
			return
		case theirs.Declared && !e.Declared:
			j.find(timeline.Separation, "%s reached %s, though the port is declared for %s and not for %s", own, name(a), other, own)
			return
		}
	}
	if former {
		j.find(timeline.Convergence, "traffic still goes to %s, which should no longer get any", name(a))
	} else {
		j.find(timeline.Membership, "%s was reached, but the allowed backends were %v", name(a), e.New.Sorted())
	}
}

// source judges the address that an allowed backend saw. A flow may keep the translation that it was opened with.
func (j *Judge) source(p *history.Probe, a history.Arrival, e *Expectation, span Span) {
	if hairpin := a.Backend.Addr() == j.flow.Client; hairpin || !e.KeepsSource || a.Source.Addr() == j.flow.Client {
		return
	}
	if p.Fresh && (j.stream() || j.flow.SourcePort == 0) || j.sinceOpened(span).KeepsSource {
		j.find(timeline.Source, "%s saw the source %s instead of the client's %s", name(a), a.Source.Addr(), j.flow.Client)
	}
}

// choice judges how an allowed backend was picked for a new connection.
func (j *Judge) choice(a history.Arrival, e *Expectation) {
	if !j.flow.Fresh() {
		return
	}
	// Half of the timeout leaves room for a target's coarser clock.
	if last := j.chosen; e.Eligible[last.Backend] && a.Backend != last.Backend && a.At-last.At < e.Affinity/2 {
		j.find(timeline.Affinity, "the client's next connection went to %s, though %s was still valid", name(a), name(last))
	}
	j.chosen = history.Arrival{}
	if e.Affinity > 0 {
		j.chosen = a
	}
}

func (j *Judge) outcome(p *history.Probe, e *Expectation) {
	// An answer that is in flight as its flow leaves the backend may be lost, and so also be left untranslated.
	if late := e.Mixed && e.MayStay[p.AnswerFrom] && !e.protects(p.AnswerFrom); p.AnswerFrom.IsValid() && !late {
		j.find(timeline.Source, "the answer came from %s, not from %s", p.AnswerFrom, j.flow.Addr)
	}
	what := Failure(p)
	before := len(j.findings)
	switch {
	case what == "":
	case j.protected(e):
		j.find(timeline.Continuity, "%s, while the flow's backend %s was still valid", what, name(j.on))
	case j.strays(p, e):
		j.on, j.astray = history.Arrival{}, true
	case j.on.Backend.IsValid():
		j.leaving(what, e)
	case e.Mixed && caughtLeaving(p, e):
	case !e.MayFail:
		j.find(timeline.Availability, "%s, while %d backends were usable", what, len(e.Eligible))
	case e.MustRefuse && p.Outcome == history.Lost && (j.stream() || j.flow.Mode == timeline.New):
		j.find(timeline.Availability, "a connection that nothing could serve met silence instead of a refusal")
	}
	for i := before; i < len(j.findings); i++ {
		j.findings[i].Loss = p.Outcome == history.Lost || p.Retransmitted
	}
}

// strays reports whether a datagram that vanished may have gone to a damaged or forbidden backend, which its flow was free to take and may keep.
func (j *Judge) strays(p *history.Probe, e *Expectation) bool {
	return !j.stream() && !j.flow.Fresh() && len(p.Arrivals) == 0 && !e.MustStay[j.on.Backend] &&
		(e.policy != nil && e.MayFail || slices.ContainsFunc(e.MayStay.Sorted(), func(b netip.AddrPort) bool { return e.impaired[b.Addr()] }))
}

// caughtLeaving reports whether a new connection may have been given to a backend just as that was taken away.
func caughtLeaving(p *history.Probe, e *Expectation) bool {
	if len(p.Arrivals) > 0 {
		return !e.protects(p.Arrivals[0].Backend)
	}
	return p.Outcome == history.Reset && slices.ContainsFunc(e.New.Sorted(), func(b netip.AddrPort) bool { return !e.protects(b) })
}

// leaving judges a failure of a flow whose backend is no longer owed to it. A
// stream may simply end. Datagrams may be lost on the way to another backend, but must get there.
func (j *Judge) leaving(what string, e *Expectation) {
	switch {
	case e.MayFail && !e.Mixed && len(e.MayStay) == 0:
		// There is nowhere to go. When there is again, the flow starts afresh.
		j.on = history.Arrival{}
	case j.stream() || e.Mixed || e.MayFail:
	case e.MayStay[j.on.Backend] && !j.dropped:
		j.dropped = true
	default:
		j.find(timeline.Convergence, "%s: the flow has left %s, but reaches no other backend", what, name(j.on))
	}
}

// Failure says how the probe failed, or is empty if it did not.
func Failure(p *history.Probe) string {
	subject := "a probe"
	if p.Fresh {
		subject = "a new connection"
	}
	switch {
	case p.Outcome == history.Refused:
		return subject + " was refused"
	case p.Outcome == history.Reset:
		return "the connection was reset"
	case p.Outcome == history.Lost && len(p.Arrivals) > 0:
		return subject + " arrived, but its answer was lost"
	case p.Outcome == history.Lost:
		return subject + " was lost"
	case p.Retransmitted:
		return "a segment was dropped, and TCP had to send it again"
	}
	return ""
}

func (j *Judge) health(p *history.Probe, e *Expectation) {
	switch healthy := p.Status == http.StatusOK; {
	case p.Outcome == history.Pending:
	case p.Outcome != history.Answered && !e.MayFail:
		j.find(timeline.Availability, "the health check got no answer: %s", Failure(p))
		j.findings[0].Loss = p.Outcome == history.Lost
	case p.Outcome != history.Answered:
	case !e.Declared:
		j.find(timeline.Convergence, "a health-check port that the Service no longer has answered %d", p.Status)
	case healthy && !e.MayBeHealthy:
		j.find(timeline.Membership, "the health check answered 200 on a node with no ready backend")
	case !healthy && !e.MayBeUnhealthy:
		j.find(timeline.Availability, "the health check answered %d on a node with a ready backend", p.Status)
	}
}
