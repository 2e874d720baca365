package service

import (
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// atRestart has, for the rules that a lost probe breaks, the stricter ones that it breaks instead while a component is down or starts.
var atRestart = map[*rules.Rule]struct{ down, starting *rules.Rule }{
	newConnectionsSucceed:      {servesWhileDown, restartRefusesNothing},
	connectionSurvives:         {flowsSurviveWhileDown, restartLosesNothing},
	connectionOutlivesEndpoint: {flowsSurviveWhileDown, restartLosesNothing},
	idleFlowSurvives:           {flowsSurviveWhileDown, restartLosesNothing},
	bystandersDoNotNotice:      {servesWhileDown, restartRefusesNothing},
	udpFlowStays:               {flowsSurviveWhileDown, restartLosesNothing},
}

// atRollback has the rules that replace all others where a scenario's waiver says that only some targets promise a rollback.
var atRollback = map[timeline.Promise]*rules.Rule{
	timeline.Continuity: rollbackKeepsFlows, timeline.Availability: rollbackKeepsServices, timeline.Source: rollbackKeepsSources,
}

// rollsBack reports whether the probe was sent during such a rollback of its flow's Service.
func (m *Model) rollsBack(f *history.Flow, p *history.Probe) bool {
	step := m.H.StepAt(p.Sent)
	return step > 0 && step <= len(m.H.Timeline.Steps) && slices.ContainsFunc(m.H.Timeline.Steps[step-1].Waivers, func(w timeline.Waiver) bool {
		return w.Unless == timeline.FeatureProtocolDowngrade && slices.Contains(w.Flows, f.Name)
	})
}

// blames is the role that answers for traffic which does not arrive as it should.
func (m *Model) blames(f *history.Flow) timeline.Role {
	switch {
	case f.To.Via == timeline.Gateway:
		return timeline.GatewayRole
	case m.Filter != nil:
		return timeline.PolicyRole
	}
	return timeline.ProxyRole
}

// attribute says whom a finding about a probe, which was in flight until the given end, blames. Kubernetes promises nothing
// of a proxy that is not running, so a loss at a restart breaks a rule of Throughline's, unless the flow never recovers.
func (m *Model) attribute(f *history.Flow, seq int, end history.Time, finding rules.Finding) rules.Finding {
	p := &f.Probes[seq]
	stricter, aboutLoss := atRestart[finding.Rule]
	if aboutLoss || f.To.Via == timeline.Gateway && finding.Rule.Blames != timeline.PolicyRole {
		finding.Blames = m.blames(f)
	}
	if rule := atRollback[finding.Rule.Promise]; rule != nil && m.rollsBack(f, p) {
		finding.Rule = rule
		return finding
	}
	if !aboutLoss || Failure(p) == "" {
		return finding
	}
	for _, fault := range m.H.Faults {
		switch {
		case fault.Kind == history.Wiped && fault.End < p.Sent && finding.Rule == newConnectionsSucceed && slices.Contains(m.Handlers(f), fault.Host):
			finding.Rule = rulesComeBack
			return finding
		case fault.Kind != history.Stopped || fault.Start > end || !slices.Contains(m.Handlers(f), fault.Host):
		case p.Sent < fault.End:
			finding.Rule = stricter.down
			return finding
		case m.H.StepAt(p.Sent) == m.H.StepAt(fault.End) && recovers(f, seq) && !m.missedIn(f, m.H.StepAt(p.Sent)):
			finding.Rule = stricter.starting
		}
	}
	return finding
}

// missedIn reports whether the flow missed a step's deadline.
func (m *Model) missedIn(f *history.Flow, step int) bool {
	return slices.ContainsFunc(f.Marks, func(mark history.Mark) bool { return mark.Missed && m.H.StepAt(mark.At) == step })
}

// recovers reports whether the flow's last probes that met their fate, of those after this one, were answered.
// With new connections it takes many, since a fault may hit only one backend's share.
func recovers(f *history.Flow, seq int) bool {
	wanted, answered := 1, 0
	if f.Fresh() {
		wanted = Proof(1)
	}
	for _, p := range slices.Backward(f.Probes[seq+1:]) {
		switch {
		case p.Outcome == history.Pending && !p.Overdue:
		case p.Outcome != history.Answered:
			return false
		case answered+1 == wanted:
			return true
		default:
			answered++
		}
	}
	return answered > 0
}
