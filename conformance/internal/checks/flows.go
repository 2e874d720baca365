package checks

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// probes judges each probe against all that was true from the state that had settled when it was sent to the end of its flight.
func (j *judging) probes(f *history.Flow) {
	judge := j.model.Judge(f)
	ends := flightEnds(f)
	for seq := range f.Probes {
		p := &f.Probes[seq]
		if p.Defect == "" {
			j.Sent++
			if p.Outcome == history.Answered {
				j.Answered++
			}
		}
		span := expect.Span{From: j.model.Settled(f, p.Sent), To: ends[seq]}
		before := judge.Backend()
		for _, finding := range judge.Next(p, span) {
			j.report(f, seq, finding)
		}
		moved := !p.Fresh && before.IsValid() && before != judge.Backend()
		if moved || p.Defect == "" && expect.Failure(p) != "" {
			j.noteDamage(f, p)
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

// deadlines explains each deadline that the flow missed. Most explain
// themselves, since the probes that follow are held to the new state.
func (j *judging) deadlines(f *history.Flow) {
	for _, mark := range f.Marks {
		if !mark.Missed || len(j.h.Steps) == 0 {
			continue
		}
		step := j.h.StepAt(mark.At)
		applied := j.h.Steps[step].Applied
		judge := j.model.Judge(f)
		var streak expect.Streak
		var bad expect.Finding
		last, lastBad := -1, -1
		for seq := 0; seq < len(f.Probes) && f.Probes[seq].Sent < mark.At; seq++ {
			p := &f.Probes[seq]
			findings := judge.Next(p, expect.At(mark.At))
			if p.Sent < applied || p.Outcome == history.Pending {
				continue
			}
			if streak.Add(p, findings); len(findings) > 0 {
				bad, lastBad = findings[0], seq
			}
			last = seq
		}
		e := j.model.Expect(f, expect.At(mark.At))
		switch unreached := streak.Unreached(f, e); {
		case len(unreached) > 0 && streak.Length >= expect.Proof(len(e.New)):
			j.report(f, last, expect.Finding{Promise: timeline.Availability, Text: fmt.Sprintf(
				"none of %d new connections reached the ready backends %v", streak.Length, unreached)})
		case j.failedDuring(f, step):
		case lastBad >= 0 && f.Probes[lastBad].Sent > applied+(mark.At-applied)/2:
			j.report(f, lastBad, expect.Finding{Promise: timeline.Convergence, Loss: bad.Loss, Text: "by the deadline, " + bad.Text})
		default:
			j.doubt("flow %s sent too little by the deadline to show the effect of step %d", f.Name, step)
		}
	}
}

func (j *judging) failedDuring(f *history.Flow, step int) bool {
	return slices.ContainsFunc(timeline.Promises(), func(promise timeline.Promise) bool {
		_, found := j.reported[kind{f.Name, step, promise}]
		return found
	})
}

// traffic doubts a flow that was idle during a step of its life, or after it.
func (j *judging) traffic(f *history.Flow) {
	for i, step := range j.h.Steps {
		if f.Start > step.End || f.End <= step.End {
			continue
		}
		during := slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Sent <= step.End && p.Done >= step.Start })
		after := slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Done > step.End })
		if !during || !after {
			j.doubt("flow %s sent nothing %s step %d (%s)", f.Name, map[bool]string{false: "during", true: "after"}[during], i, step.Text)
			return
		}
	}
}

// completeness doubts a history that lacks a part of its timeline.
func (j *judging) completeness() {
	if done, all := len(j.h.Steps)-1, len(j.h.Timeline.Steps); done < all {
		j.doubt("only %d of %d steps were run", max(done, 0), all)
	}
	sent := map[string]bool{}
	for _, f := range j.h.Flows {
		sent[f.Name] = len(f.Probes) > 0
	}
	for a := range j.h.Timeline.Actions() {
		for _, f := range a.StartFlows {
			if !sent[f.Name] {
				j.doubt("flow %s sent nothing", f.Name)
				return
			}
		}
	}
}
