package service

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

func (j *Judge) outcome(p *history.Probe, e *Expectation) {
	// An answer that is in flight as its flow leaves the backend may be lost, and so also be left untranslated.
	if late := e.Mixed && e.MayStay[p.AnswerFrom] && !e.protects(p.AnswerFrom); p.AnswerFrom.IsValid() && !late {
		j.Find(answerComesFromService, "the answer came from %s, not from %s", p.AnswerFrom, j.Flow.Addr)
	}
	what := Failure(p)
	before := len(j.Findings)
	switch {
	case what == "" || j.early:
	case p.Unclosed && len(p.Arrivals) > 0:
		if e.protects(p.Arrivals[0].Backend) {
			j.Find(connectionEndArrives, "%s: %s", j.Flow.Ending, what)
		}
	case j.protected(e):
		j.Find(j.continuity(e), "%s, while the flow's backend %s was still valid", what, Name(j.on))
	case j.strays(p, e):
		j.on, j.astray = history.Arrival{}, true
	case j.on.Backend.IsValid():
		j.leaving(what, e)
	case e.Mixed && caughtLeaving(p, e):
	case !e.MayFail:
		j.Find(newConnectionsSucceed, "%s, while there was a usable backend", what)
	case e.MustRefuse && p.Outcome == history.Lost && (j.Stream() || j.Flow.Mode == timeline.New):
		j.Find(emptyServiceRefuses, "a connection that nothing could serve met silence instead of a refusal")
	}
	for i := before; i < len(j.Findings); i++ {
		j.Findings[i].Loss = p.Outcome == history.Lost || p.Retransmitted
	}
}

// strays reports whether a datagram that vanished may have gone to a damaged or forbidden backend, which its flow was free to take and may keep.
func (j *Judge) strays(p *history.Probe, e *Expectation) bool {
	if j.Stream() || len(p.Arrivals) > 0 || e.MustStay[j.on.Backend] {
		return false
	}
	impaired := slices.DeleteFunc(e.MayStay.Sorted(), func(b netip.AddrPort) bool { return !e.Impaired[b.Addr()] })
	if !j.Flow.Fresh() {
		return e.Permits != nil && e.MayFail || len(impaired) > 0
	}
	// To the network, a new socket on a fixed port goes on with the flow of the last.
	return j.Flow.SourcePort != 0 && slices.ContainsFunc(impaired, func(b netip.AddrPort) bool { return j.sinceOpened(oracle.At(p.Sent)).New[b] })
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
	case j.Stream() || e.Mixed || e.MayFail:
	case e.MayStay[j.on.Backend] && !j.dropped:
		j.dropped = true
	default:
		j.Find(udpLeavesRemovedBackend, "%s: the flow has left %s, but reaches no other backend", what, Name(j.on))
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
	case p.Outcome == history.Lost && p.Unclosed:
		return "the end of a connection never reached the other side"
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
	case j.Flow.To.Service == "":
		j.ownHealth(p, e)
	case p.Outcome != history.Answered && !e.MayFail:
		j.Find(healthCheckPasses, "the health check got no answer: %s", Failure(p)).Loss = p.Outcome == history.Lost
	case p.Outcome != history.Answered:
	case !e.Declared:
		j.Find(healthCheckCloses, "a health-check port that the Service no longer has answered %d", p.Status)
	case healthy && !e.MayBeHealthy:
		j.Find(healthCheckFails, "the health check answered 200 on a node with no ready backend")
	case !healthy && !e.MayBeUnhealthy:
		j.Find(healthCheckPasses, "the health check answered %d on a node with a ready backend", p.Status)
	}
}

func (j *Judge) ownHealth(p *history.Probe, e *Expectation) {
	switch healthy := p.Status == http.StatusOK; {
	case p.Outcome != history.Answered && !e.MayFail:
		j.Find(proxyReportsItsHealth, "the proxy's health port gave no answer: %s", Failure(p)).Loss = p.Outcome == history.Lost
	case p.Outcome != history.Answered:
	case healthy && !e.MayBeHealthy:
		j.Find(proxyReportsItsHealth, "the proxy answered 200 on a node that is about to be deleted")
	case !healthy && !e.MayBeUnhealthy:
		j.Find(proxyReportsItsHealth, "the proxy answered %d on a sound node", p.Status)
	}
}
