package service

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

func (j *Judge) arrival(a history.Arrival, e *Expectation, span oracle.Span) {
	stayed := a.Backend == j.on.Backend
	// To the network, a UDP socket that takes over a port continues the flow of the last one.
	resumed := !j.Stream() && (j.Flow.SourcePort != 0 || j.astray) && !j.on.Backend.IsValid() && j.sinceOpened(span).New[a.Backend]
	switch {
	case a.Protocol != j.Flow.To.Protocol:
		j.Find(protocolsStayApart, "%s arrived at %s as %s", j.Flow.To.Protocol, Name(a), a.Protocol)
	case j.forbids(a, span) && (e.Revokes || !stayed && (!resumed || j.Flow.SourcePort == 0)):
		j.Find(j.model.Filter.Rule(j.model.Query(j.Flow, j.Flow.To.Protocol, span), a.Backend), "%s reached %s, though network policy forbids it", j.Flow.Client, Name(a))
	case stayed && j.Stream(), (stayed || resumed) && e.MayStay[a.Backend]:
	case !e.New[a.Backend]:
		j.misdelivery(a, stayed, e, span)
	case stayed, e.untracked && (j.Flow.Mode == timeline.Unconnected || j.Flow.Mode == timeline.OneWay):
	case j.protected(e):
		j.Find(j.continuity(e), "the flow moved from %s, which was still valid, to %s", Name(j.on), Name(a))
	default:
		j.choice(a, e)
	}
}

// forbids judges by the time of the arrival, since a lost answer must not let later changes excuse it.
func (j *Judge) forbids(a history.Arrival, span oracle.Span) bool {
	return j.model.Filter != nil && !j.model.Expect(j.Flow, oracle.Span{From: span.From, To: min(span.To, max(a.At, span.From))}).permits(a.Backend).May
}

// misdelivery names the promise that an arrival at a backend which is not allowed breaks.
func (j *Judge) misdelivery(a history.Arrival, stayed bool, e *Expectation, span oracle.Span) {
	own := j.Flow.To.Protocol
	former := j.model.WasBackend(j.Flow, a.Backend, span.To)
	if stayed && former {
		j.Find(udpLeavesRemovedBackend, "the flow still reaches %s, which is no longer its backend", Name(a))
		return
	}
	if e.proxied && !e.Declared {
		j.Find(proxiedAddressIsLeftAlone, "%s was reached without the load balancer, though its ipMode is Proxy", Name(a))
		return
	}
	if e.Forbidden {
		j.Find(sourceRangesHold, "%s is outside the source ranges, yet reached %s", j.Flow.Client, Name(a))
		return
	}
	for _, other := range []timeline.Protocol{timeline.TCP, timeline.UDP, timeline.SCTP} {
		switch theirs := j.model.expect(j.Flow, other, span); {
		case other == own:
		case theirs.MayStay[a.Backend] && (!former || !e.Declared):
			j.Find(protocolsStayApart, "%s reached %s, which is a backend for %s on this port, not for %s", own, Name(a), other, own)
			return
		case theirs.Declared && !e.Declared:
			j.Find(protocolsStayApart, "%s reached %s, though the port is declared for %s and not for %s", own, Name(a), other, own)
			return
		}
	}
	if former {
		j.Find(removedBackendGetsNothingNew, "traffic still goes to %s, which should no longer get any", Name(a))
	} else {
		j.Find(onlyBackendsAnswer, "%s was reached, but the allowed backends were %v", Name(a), e.New.Sorted())
	}
}

// source judges the address that an allowed backend saw. A flow may keep the translation that it was opened with.
func (j *Judge) source(p *history.Probe, a history.Arrival, e *Expectation, span oracle.Span) {
	if hairpin := a.Backend.Addr() == j.Flow.Client; hairpin || !e.KeepsSource || a.Source.Addr() == j.Flow.Client {
		return
	}
	if p.Fresh && (j.Stream() || j.Flow.SourcePort == 0) || j.sinceOpened(span).KeepsSource {
		j.Find(sourceIsKept, "%s saw the source %s instead of the client's %s", Name(a), a.Source.Addr(), j.Flow.Client)
	}
}

// choice judges how an allowed backend was picked for a new connection.
func (j *Judge) choice(a history.Arrival, e *Expectation) {
	if !j.Flow.Fresh() {
		return
	}
	// A target may count the timeout from the client's first connection or from its last. Half of it leaves room for a coarse clock.
	last := j.chosen
	if e.Eligible[last.Backend] && a.Backend != last.Backend && a.At-j.pinned < e.Affinity/2 {
		j.Find(affinityHolds, "the client's next connection went to %s, though %s was still valid", Name(a), Name(last))
	}
	if last.Backend.IsValid() && a.Backend != last.Backend {
		j.pinned = last.At
	}
	j.chosen = history.Arrival{}
	if e.Affinity > 0 {
		j.chosen = a
	}
}
