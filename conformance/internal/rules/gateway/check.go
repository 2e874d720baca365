package gateway

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/status"
	"github.com/throughline/throughline/scenarios/timeline"
)

type checker struct {
	*rules.Judging
	model *Model
}

// Check judges what a Gateway owes a flow beyond each single probe, and measures how soon revocations take effect.
func (m *Model) Check(judging *rules.Judging, log *status.Log) {
	j := checker{judging, m}
	for i := range m.H.Flows {
		f := &m.H.Flows[i]
		if f.Canary || !m.Carries(f) {
			continue
		}
		if why := routingOf(m.Expect(f, oracle.Span{From: f.Start, To: f.End - 1})).beyond; why != "" {
			j.Doubt("flow %s cannot be judged: %s", f.Name, why)
		}
		j.weights(f)
	}
	j.revocations(log.Edits)
}

// revocations reports the longest time from a grant's change until a flow's first probe that, like all
// after it, no longer reached the backends. Time for which the target was down or disconnected does not count.
func (j checker) revocations(edits []status.Edit) {
	longest := map[string]history.Time{}
	for _, e := range edits {
		for i := range j.H.Flows {
			f := &j.H.Flows[i]
			if e.Kind != "ReferenceGrant" || f.Canary || f.To.Via != timeline.Gateway || e.At < f.Start || e.At > f.End {
				continue
			}
			kind := string(f.To.Protocol)
			if f.HTTP != nil {
				kind = "HTTP"
			} else if f.To.Protocol == timeline.TCP && !f.Fresh() {
				continue // a held connection is no new traffic
			}
			if stopped, revoked := j.stoppedAt(f, e.At); revoked {
				longest[kind] = max(longest[kind], stopped-j.attentiveFrom(f, e.At, stopped))
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(longest)) {
		j.Measure("revocation stopped "+kind+" within", "ms", float64(longest[kind].Microseconds())/1000)
	}
}

// stoppedAt is false if the change took no backend from the flow, or its traffic never stopped.
func (j checker) stoppedAt(f *history.Flow, change history.Time) (stopped history.Time, revoked bool) {
	had, lost := j.model.Expect(f, oracle.At(change-1)).New, j.model.Expect(f, oracle.At(change)).Detail.(*routing).ungranted.Sorted()
	if lost = slices.DeleteFunc(lost, func(b netip.AddrPort) bool { return !had[b] }); len(lost) == 0 {
		return 0, false
	}
	for _, p := range f.Probes {
		switch {
		case p.Sent < change:
		case !j.model.Expect(f, oracle.At(max(p.Sent, p.Done))).Detail.(*routing).ungranted[lost[0]]:
			return stopped, revoked
		case slices.ContainsFunc(p.Arrivals, func(a history.Arrival) bool { return slices.Contains(lost, a.Backend) }):
			revoked = false
		case !revoked:
			stopped, revoked = p.Sent, true
		}
	}
	return stopped, revoked
}

// attentiveFrom returns when, between two moments, the controller and the flow's node last came back.
func (j checker) attentiveFrom(f *history.Flow, from, to history.Time) history.Time {
	hosts := append(j.model.services.Handlers(f), timeline.GatewayController.Host())
	for _, fault := range j.H.Faults {
		if (fault.Kind == history.Stopped || fault.Kind == history.Disconnected) && slices.Contains(hosts, fault.Host) && fault.Start <= to {
			from = max(from, min(fault.End, to))
		}
	}
	return from
}
