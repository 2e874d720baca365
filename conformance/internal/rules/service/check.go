package service

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Check judges every probe of every flow.
func (m *Model) Check(j *rules.Judging) {
	for i := range m.H.Flows {
		switch f := &m.H.Flows[i]; {
		case f.Bystander:
			m.checkBystander(j, f)
		case f.Canary:
			checkCanaryProbes(j, f)
		default:
			m.checkProbes(j, f)
			m.checkDeadlines(j, f)
		}
	}
	m.checkShares(j)
}

// checkProbes judges each probe against all that was true from the state that had settled when it was sent to the end of its flight.
func (m *Model) checkProbes(j *rules.Judging, f *history.Flow) {
	judge := m.Judge(f)
	ends := flightEnds(f)
	for seq := range f.Probes {
		p := &f.Probes[seq]
		if p.Defect == "" {
			j.Sent++
			if p.Outcome == history.Answered {
				j.Answered++
			}
		}
		span := oracle.Span{From: m.Settled(f, p.Sent), To: ends[seq]}
		before := judge.Backend()
		for _, finding := range judge.Next(p, span) {
			j.Report(f, seq, m.attribute(f, seq, span.To, finding))
		}
		moved := !p.Fresh && before.IsValid() && before != judge.Backend()
		if moved || p.Defect == "" && Failure(p) != "" {
			j.NoteDamage(f, p)
		}
	}
}

// flightEnds returns when each probe was last in the network. A timeout takes
// long, and must not let later changes excuse the loss: a probe that vanished
// was gone by the time that a later one had been answered.
func flightEnds(f *history.Flow) []history.Time {
	ends := make([]history.Time, len(f.Probes))
	overtaken := history.Never
	for seq, p := range slices.Backward(f.Probes) {
		ends[seq] = max(p.Sent, p.Done)
		if p.Outcome == history.Answered {
			overtaken = ends[seq]
		} else if p.Outcome == history.Lost && (p.Fresh || f.To.Protocol == timeline.UDP) {
			ends[seq] = min(ends[seq], overtaken)
		}
		for _, a := range p.Arrivals {
			ends[seq] = max(ends[seq], a.At)
		}
	}
	return ends
}

// checkDeadlines explains each deadline that the flow missed. Most explain
// themselves, since the probes that follow are held to the new state.
func (m *Model) checkDeadlines(j *rules.Judging, f *history.Flow) {
	for _, mark := range f.Marks {
		if !mark.Missed || len(j.H.Steps) == 0 {
			continue
		}
		step := j.H.StepAt(mark.At)
		applied := j.H.Steps[step].Applied
		judge := m.Judge(f)
		// The late streak leaves out the first half of the wait, in which the old state may still have reached every backend.
		var streak, late Streak
		middle := applied + (mark.At-applied)/2
		var bad rules.Finding
		last, lastBad := -1, -1
		for seq := 0; seq < len(f.Probes) && f.Probes[seq].Sent < mark.At; seq++ {
			p := &f.Probes[seq]
			findings := judge.Next(p, oracle.At(mark.At))
			if p.Sent < applied || p.Outcome == history.Pending {
				continue
			}
			streak.Add(p, findings)
			if p.Sent > middle {
				late.Add(p, findings)
			}
			if len(findings) > 0 {
				bad, lastBad = findings[0], seq
			}
			last = seq
		}
		e := m.Expect(f, oracle.At(mark.At))
		if late.Length >= Proof(e.Choices()) {
			streak = late
		}
		switch unreached := streak.Unreached(f, e); {
		case len(unreached) > 0 && streak.Length >= Proof(len(e.New)):
			j.Report(f, last, rules.Finding{Rule: everyBackendIsReached, Blames: m.blames(f), Text: fmt.Sprintf(
				"none of %d new connections reached the ready backends %v", streak.Length, unreached)})
		case j.FailedDuring(f, step):
		case lastBad >= 0 && f.Probes[lastBad].Sent > middle:
			j.Report(f, lastBad, rules.Finding{Rule: changesTakeEffect, Blames: cmp.Or(bad.Blames, m.blames(f)), Loss: bad.Loss, Text: "by the deadline, " + bad.Text})
		default:
			j.Doubt("flow %s sent too little by the deadline to show the effect of step %d", f.Name, step)
		}
	}
}
