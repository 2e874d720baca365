package gateway

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

// judge follows a flow through a Gateway.
type judge struct {
	*service.Judge
	model *Model
}

// Judge implements service.Path.
func (m *Model) Judge(plain *service.Judge, p *history.Probe, span oracle.Span) {
	j, e := judge{plain, m}, m.Expect(plain.Flow, span)
	if routingOf(e).beyond != "" {
		return
	}
	defer j.handshake(p, routingOf(e))
	if j.Flow.HTTP != nil {
		j.request(p, e, span)
		return
	}
	// A datagram flow that has lost its backend may fall into a share that fails, and starts afresh if it leaves that.
	if !j.Stream() && e.MayFail && len(p.Arrivals) == 0 && service.Failure(p) != "" && !j.model.Expect(j.Flow, oracle.At(max(p.Sent, span.To))).MayStay[j.Backend()] {
		j.LeaveBackend()
	}
	j.Plain(p, span)
	for i, finding := range j.Findings {
		if len(p.Arrivals) > 0 && (finding.Rule.Promise == timeline.Convergence || finding.Rule.Promise == timeline.Membership) {
			j.Findings[i] = j.aggravate(p.Arrivals[0], e, span, finding)
		}
	}
}

// aggravate returns the finding about a backend that was not allowed, or a graver one if a Gateway's rules give cause.
func (j judge) aggravate(a history.Arrival, e *service.Expectation, span oracle.Span, otherwise rules.Finding) rules.Finding {
	other := timeline.UDP
	if j.Flow.To.Protocol == timeline.UDP {
		other = timeline.TCP
	}
	switch {
	case routingOf(e).ungranted[a.Backend]:
		return rules.Finding{Rule: grantsAreNeeded, Text: fmt.Sprintf("%s was reached, though no ReferenceGrant permits that", service.Name(a))}
	case otherwise.Rule.Promise == timeline.Membership && j.Flow.HTTP == nil && j.model.expectAs(j.Flow, other, span).MayStay[a.Backend]:
		return rules.Finding{Rule: listenersStayApart, Text: fmt.Sprintf("%s reached %s, which is a backend of the %s listener", j.Flow.To.Protocol, service.Name(a), other)}
	}
	return otherwise
}

// request judges an HTTP request. Each is routed anew, also on a connection that is held.
func (j judge) request(p *history.Probe, e *service.Expectation, span oracle.Span) {
	for _, a := range p.Arrivals {
		if e.New[a.Backend] || j.denied(a, e, span) {
			continue
		}
		finding := rules.Finding{Rule: requestsFollowRoutes, Text: fmt.Sprintf("%s was reached, where %s was due", service.Name(a), due(e))}
		if j.model.services.WasBackend(j.Flow, a.Backend, span.To) {
			finding = rules.Finding{Rule: routeChangesTakeEffect, Text: fmt.Sprintf("requests still go to %s, which should no longer get any", service.Name(a))}
		}
		j.Findings = append(j.Findings, j.aggravate(a, e, span, finding))
	}
	switch what := service.Failure(p); {
	case what != "" && !routingOf(e).mayClose:
		rule := requestConnectionSurvives
		if p.Fresh {
			rule = requestsAreServed
		}
		j.Findings = append(j.Findings, rules.Finding{
			Rule: rule, Text: fmt.Sprintf("%s, where %s was due", what, due(e)), Loss: p.Outcome == history.Lost || p.Retransmitted,
		})
	case p.Outcome != history.Answered || p.Status == http.StatusOK || routingOf(e).statuses[p.Status]:
	case len(e.New) > 0 && j.starting(p):
		j.Find(startsWithRoutes, "a request was answered %d, where %s was due", p.Status, due(e))
	case len(e.New) > 0:
		j.Find(requestsAreServed, "a request was answered %d, where %s was due", p.Status, due(e))
	default:
		j.Find(routeChangesTakeEffect, "a request was answered %d, where %s was due", p.Status, due(e))
	}
}

// denied reports whether network policy keeps requests from the backend. A proxy may still have a connection from when it did not.
func (j judge) denied(a history.Arrival, e *service.Expectation, span oracle.Span) bool {
	if e.Permits == nil || e.Permits(a.Backend).May {
		return false
	}
	if services := j.model.services; e.Revokes || !services.WasBackend(j.Flow, a.Backend, span.To) {
		rule := services.Filter.Rule(services.Query(j.Flow, timeline.TCP, span), a.Backend)
		j.Find(rule, "a request reached %s, though network policy forbids it", service.Name(a))
	}
	return true
}

// starting reports whether the request came between a restart of the Gateway and the flow's next success. The
// specification says nothing of that time, but a flow that never recovers breaks it.
func (j judge) starting(p *history.Probe) bool {
	return slices.ContainsFunc(j.model.services.H.Faults, func(f history.Fault) bool {
		if f.Kind != history.Stopped || f.Host != timeline.GatewayController.Host() || f.Start > p.Done {
			return false
		}
		next := slices.IndexFunc(j.Flow.Probes, func(q history.Probe) bool { return q.Sent >= f.End && len(q.Arrivals) > 0 })
		return next >= 0 && j.Flow.Probes[next].Sent > p.Sent
	})
}

// due says what a request may meet.
func due(e *service.Expectation) string {
	var ways []string
	if n := len(e.New); n > 4 {
		ways = append(ways, fmt.Sprintf("an answer from one of %d backends", n))
	} else if n > 0 {
		ways = append(ways, fmt.Sprint("an answer from one of ", e.New.Sorted()))
	}
	for _, status := range slices.Sorted(maps.Keys(routingOf(e).statuses)) {
		ways = append(ways, fmt.Sprint("the status ", status))
	}
	return strings.Join(ways, " or ")
}
