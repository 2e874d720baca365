package service

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Judge follows one flow, probe by probe.
type Judge struct {
	model *Model
	// Flow is the one that is judged. A Path may narrow it for the time of one probe.
	Flow *history.Flow

	// settled is the moment whose state the present probe is held to. Opened is the same
	// for the first packet that the network can take for one of the present socket's.
	settled, opened history.Time
	// until ends the span of the present probe.
	until history.Time
	// on is the last arrival through the flow's present socket.
	on history.Arrival
	// released means that the socket's backend has been invalid, so that it is owed nothing more.
	released bool
	// dropped means that the socket has already lost a datagram on leaving its backend.
	dropped bool
	// astray means that the socket may have moved, unseen, to a backend that the scenario has damaged or that policy hides.
	astray bool
	// early means that the socket connected when its port may not have existed, and has reached nothing since.
	early bool
	// chosen is the backend that affinity picked, and when it was last used. It was picked no earlier than pinned.
	chosen history.Arrival
	pinned history.Time
	// rested means that the present probe is the first after a pause.
	rested bool
	// Memory is for the flow's Path, which replaces it and never changes it in place.
	Memory any

	// Findings are those of the present probe.
	Findings []rules.Finding
}

// Judge returns a judge for the flow, which must be shown its probes in order.
func (m *Model) Judge(f *history.Flow) *Judge { return &Judge{model: m, Flow: f} }

// Fork returns a judge that goes on from the same point, and leaves this one where it is.
func (j *Judge) Fork() *Judge {
	fork := *j
	fork.Findings = nil
	return &fork
}

// Backend returns the backend that the flow's socket is on, if it has one.
func (j *Judge) Backend() netip.AddrPort { return j.on.Backend }

// Next judges the flow's next probe against every state in the span. The result is valid until the next call.
func (j *Judge) Next(p *history.Probe, span oracle.Span) []rules.Finding {
	j.settled = min(span.From, j.model.Settled(j.Flow, p.Sent))
	if !j.Stream() && j.Flow.SourcePort != 0 {
		j.opened = j.model.portSettled(j.Flow)
	} else if p.Fresh {
		j.opened = j.settled
	}
	j.until, j.rested, j.Findings = span.To, p.Silence > 0, j.Findings[:0]
	if !j.Stream() && p.Silence > timeline.UDPSilence {
		j.LeaveBackend()
	}
	if path := j.model.pathOf(j.Flow); path != nil {
		path.Judge(j, p, span)
	} else {
		j.Plain(p, span)
	}
	if p.Defect == "" && j.Flow.To.Via != timeline.HealthCheck {
		j.payload(p)
	}
	return j.Findings
}

// payload judges what holds for a probe whichever way it took.
func (j *Judge) payload(p *history.Probe) {
	if p.Corrupt {
		j.Find(payloadIsIntact, "a payload of %d bytes arrived changed", p.Size)
	}
	if len(p.Arrivals) > 1 {
		j.Find(deliveredOnce, "one probe was delivered to %s and again to %s", Name(p.Arrivals[0]), Name(p.Arrivals[1]))
	} else if p.AnsweredTwice {
		j.Find(deliveredOnce, "one answer was delivered twice")
	}
	if p.Outcome == history.Answered && len(p.Arrivals) == 0 && (j.Flow.HTTP == nil || p.Status == http.StatusOK) {
		j.Find(onlyBackendsAnswer, "a probe was answered, though no backend received it")
	}
}

// sinceOpened is what the present socket may have seen in its whole life, up to the end of the span.
func (j *Judge) sinceOpened(span oracle.Span) *Expectation {
	return j.model.Expect(j.Flow, oracle.Span{From: min(j.opened, span.From), To: span.To})
}

// Plain judges a probe by its flow's expectation alone.
func (j *Judge) Plain(p *history.Probe, span oracle.Span) {
	e := j.model.Expect(j.Flow, span)
	if p.Fresh || j.Flow.Fresh() {
		j.on, j.released, j.dropped, j.astray = history.Arrival{}, false, false, false
		j.early = j.connectsEarly(p)
	}
	j.early = j.early && len(p.Arrivals) == 0
	if j.Stream() && j.on.Backend.IsValid() && !j.model.Expect(j.Flow, oracle.At(p.Sent)).protects(j.on.Backend) {
		j.released = true
	}
	switch {
	case j.Flow.To.Via == timeline.HealthCheck:
		j.health(p, e)
	case p.Defect != "":
		for _, a := range p.Arrivals {
			j.Find(malformedIsDropped, "a packet with %s was delivered to %s", p.Defect, Name(a))
		}
	default:
		for _, a := range p.Arrivals {
			before := len(j.Findings)
			j.arrival(a, e, span)
			if len(j.Findings) == before {
				j.source(p, a, e, span)
			}
		}
		// The change that freed the flow may have taken effect only after it was last seen on its backend.
		if Failure(p) != "" && j.settled < span.From && j.strays(p, j.model.Expect(j.Flow, oracle.Span{From: j.settled, To: span.To})) {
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
}

// connectsEarly reports whether a target that balances sockets may have had nothing to give the probe's new one.
func (j *Judge) connectsEarly(p *history.Probe) bool {
	if j.Stream() || j.Flow.Mode != timeline.Held || !slices.Contains(j.model.H.Features, timeline.FeatureSocketBalancing) || j.model.Hosts[j.Flow.From].Kind == history.Outside {
		return false
	}
	return !j.model.Expect(j.Flow, oracle.At(j.settled)).Declared || !j.model.Expect(j.Flow, oracle.At(p.Sent)).Declared
}

// LeaveBackend forgets the socket's backend, so that the flow is owed nothing from it.
func (j *Judge) LeaveBackend() { j.on, j.released, j.dropped = history.Arrival{}, false, false }

// ForgetAffinity lets the client's next connection go anywhere.
func (j *Judge) ForgetAffinity() { j.chosen = history.Arrival{} }

// Find adds a finding. The result is valid until the next.
func (j *Judge) Find(rule *rules.Rule, format string, args ...any) *rules.Finding {
	j.Findings = append(j.Findings, rules.Finding{Rule: rule, Text: fmt.Sprintf(format, args...)})
	return &j.Findings[len(j.Findings)-1]
}

// Stream reports whether the flow has connections.
func (j *Judge) Stream() bool { return j.Flow.To.Protocol != timeline.UDP }

func (j *Judge) protected(e *Expectation) bool {
	return j.on.Backend.IsValid() && !j.released && e.protects(j.on.Backend)
}

// continuity is the rule that protects the socket on its backend.
func (j *Judge) continuity(e *Expectation) *rules.Rule {
	switch {
	case j.rested:
		return idleFlowSurvives
	case !j.Stream():
		return udpFlowStays
	case j.Flow.Strays:
		return straysDoNoHarm
	case e.MustStay[j.on.Backend] && j.model.Expect(j.Flow, oracle.At(j.until)).MayStay[j.on.Backend]:
		return connectionSurvives
	}
	return connectionOutlivesEndpoint
}

// Name says where a probe arrived.
func Name(a history.Arrival) string { return fmt.Sprintf("%s (%s)", a.Pod, a.Backend) }
