package service

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
)

// checkBystander judges a flow that goes to no Service, and that only the scenario's own damage to its nodes may disturb.
func (m *Model) checkBystander(j *rules.Judging, f *history.Flow) {
	nodes, toPod := m.Handlers(f), m.Hosts[f.To.Pod].Kind == history.Pod
	for seq, end := range flightEnds(f) {
		p := &f.Probes[seq]
		excused := slices.ContainsFunc(m.H.Faults, func(fault history.Fault) bool {
			return slices.Contains([]history.FaultKind{history.Partitioned, history.Wiped, history.Congested}, fault.Kind) &&
				slices.Contains(nodes, fault.Host) && fault.Start <= end && m.H.StepAt(fault.End) >= m.H.StepAt(p.Sent)
		})
		var what string
		switch {
		case Failure(p) != "" && !excused:
			what = Failure(p)
		case p.Corrupt || p.AnswerFrom.IsValid():
			what = "a probe or its answer arrived changed"
		case len(p.Arrivals) > 1:
			what = "a probe was delivered twice"
		case len(p.Arrivals) == 0:
			continue
		case p.Arrivals[0].Backend != f.Addr:
			what = "a probe was delivered to " + Name(p.Arrivals[0])
		case toPod && p.Arrivals[0].Source.Addr() != f.Client:
			what = fmt.Sprint("a probe arrived from ", p.Arrivals[0].Source.Addr())
		default:
			continue
		}
		j.Report(f, seq, m.attribute(f, seq, end, rules.Finding{
			Rule: bystandersDoNotNotice, Loss: p.Outcome == history.Lost || p.Retransmitted,
			Text: fmt.Sprintf("%s, on the way from a pod to the %s %s, which no Service has", what, m.Hosts[f.To.Pod].Kind, f.Addr),
		}))
	}
}
