package expect

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

func (j *Judge) nextRouted(p *history.Probe, span Span) []Finding {
	e := j.model.Expect(j.flow, span)
	switch j.findings = j.findings[:0]; {
	case e.routes.beyond != "":
		return nil
	case j.flow.HTTP != nil:
		j.request(p, e, span)
		return j.findings
	}
	// A datagram flow that has lost its backend may fall into a share that fails, and starts afresh if it leaves that.
	if !j.stream() && e.MayFail && len(p.Arrivals) == 0 && Failure(p) != "" && !j.model.Expect(j.flow, At(max(p.Sent, span.To))).MayStay[j.on.Backend] {
		j.on = history.Arrival{}
	}
	j.nextPlain(p, span)
	for i, finding := range j.findings {
		if len(p.Arrivals) > 0 && (finding.Promise == timeline.Convergence || finding.Promise == timeline.Membership) {
			j.findings[i] = j.trespass(p.Arrivals[0], e, span, finding)
		}
	}
	return j.findings
}

// trespass returns the finding about a backend that was not allowed, or a graver one if a Gateway's rules give cause.
func (j *Judge) trespass(a history.Arrival, e *Expectation, span Span, otherwise Finding) Finding {
	other := timeline.UDP
	if j.flow.To.Protocol == timeline.UDP {
		other = timeline.TCP
	}
	switch {
	case e.routes.ungranted[a.Backend]:
		return Finding{Promise: timeline.Isolation, Text: fmt.Sprintf("%s was reached, though no ReferenceGrant permits that", name(a))}
	case otherwise.Promise == timeline.Membership && j.flow.HTTP == nil && j.model.routedAs(j.flow, other, span).MayStay[a.Backend]:
		return Finding{Promise: timeline.Separation, Text: fmt.Sprintf("%s reached %s, which is a backend of the %s listener", j.flow.To.Protocol, name(a), other)}
	}
	return otherwise
}

// request judges an HTTP request. Each is routed anew, also on a connection that is held.
func (j *Judge) request(p *history.Probe, e *Expectation, span Span) {
	for _, a := range p.Arrivals {
		if e.New[a.Backend] {
			continue
		}
		finding := Finding{Promise: timeline.Membership, Text: fmt.Sprintf("%s was reached, where %s was due", name(a), e.due())}
		if j.model.wasBackend(j.flow, a.Backend, span.To) {
			finding = Finding{Promise: timeline.Convergence, Text: fmt.Sprintf("requests still go to %s, which should no longer get any", name(a))}
		}
		j.findings = append(j.findings, j.trespass(a, e, span, finding))
	}
	switch what := Failure(p); {
	case what != "" && !e.routes.mayClose:
		promise := timeline.Continuity
		if p.Fresh {
			promise = timeline.Availability
		}
		j.findings = append(j.findings, Finding{
			Promise: promise, Text: fmt.Sprintf("%s, where %s was due", what, e.due()), Loss: p.Outcome == history.Lost || p.Retransmitted,
		})
	case p.Outcome != history.Answered || p.Status == http.StatusOK || e.routes.statuses[p.Status]:
	case len(e.New) > 0:
		j.find(timeline.Availability, "a request was answered %d, where %s was due", p.Status, e.due())
	default:
		j.find(timeline.Convergence, "a request was answered %d, where %s was due", p.Status, e.due())
	}
}

// due says what a request may meet.
func (e *Expectation) due() string {
	var ways []string
	if n := len(e.New); n > 4 {
		ways = append(ways, fmt.Sprintf("an answer from one of %d backends", n))
	} else if n > 0 {
		ways = append(ways, fmt.Sprint("an answer from one of ", e.New.Sorted()))
	}
	for _, status := range slices.Sorted(maps.Keys(e.routes.statuses)) {
		ways = append(ways, fmt.Sprint("the status ", status))
	}
	return strings.Join(ways, " or ")
}
