package target

import (
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
)

// checkTraffic doubts a flow that was idle during a step of its life, or after it.
func checkTraffic(j *rules.Judging, f *history.Flow) {
	for i, step := range j.H.Steps {
		silent := slices.ContainsFunc(f.Silences, func(s history.Pause) bool { return s.Start <= step.End && step.End < s.End })
		if f.Start > step.End || f.End <= step.End || silent {
			continue
		}
		during := slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Sent <= step.End && p.Done >= step.Start })
		after := slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Done > step.End })
		if !during || !after {
			j.Doubt("flow %s sent nothing %s step %d (%s)", f.Name, map[bool]string{false: "during", true: "after"}[during], i, step.Text)
			return
		}
	}
}

// CheckCompleteness doubts a history that lacks a part of its timeline, or of its traffic.
func CheckCompleteness(j *rules.Judging) {
	if done, all := len(j.H.Steps)-1, len(j.H.Timeline.Steps); done < all {
		j.Doubt("only %d of %d steps were run", max(done, 0), all)
	}
	sent := map[string]bool{}
	for _, f := range j.H.Flows {
		sent[f.Name] = len(f.Probes) > 0
		if !f.Canary {
			checkTraffic(j, &f)
		}
	}
	for a := range j.H.Timeline.Actions() {
		for _, f := range a.StartFlows {
			if !sent[f.Name] {
				j.Doubt("flow %s sent nothing", f.Name)
				return
			}
		}
	}
}
