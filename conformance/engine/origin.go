package engine

import (
	"slices"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// attribute labels each failure of a run with two builds, and lists its fixes.
// The control is the same scenario on the old build alone, where swaps are restarts.
func attribute(result *reports.Result, t *timeline.Timeline, control reports.Result) {
	if control.Verdict == reports.Error {
		result.Notes = append(slices.Clip(result.Notes), "the old build could not be judged alone: "+control.Reason)
	}
	for i := range result.Violations {
		v := &result.Violations[i]
		before := slices.ContainsFunc(control.Violations, func(old reports.Violation) bool {
			return old.Promise == v.Promise && (!t.Swaps() || sameStep(old, *v))
		})
		v.Origin = reports.OriginExisting
		if before || v.Step == nil {
			continue
		}
		v.Origin = lastSwap(t, v.Step.Index)
		// What the upgrade broke goes on into the step that rolls it back.
		for _, earlier := range result.Violations[:i] {
			if earlier.Promise == v.Promise && earlier.Origin == reports.OriginUpgrade && earlier.Step.Index == v.Step.Index-1 {
				v.Origin = reports.OriginUpgrade
			}
		}
	}
	for _, old := range control.Violations {
		still := slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Promise == old.Promise })
		if !still && result.Verdict != reports.Error && !slices.Contains(result.Fixed, old.Promise) {
			result.Fixed = append(result.Fixed, old.Promise)
		}
	}
}

// lastSwap tells what brought the builds that run during a step.
func lastSwap(t *timeline.Timeline, step int) reports.Origin {
	origins := map[string]reports.Origin{timeline.To: reports.OriginUpgrade, timeline.From: reports.OriginRollback}
	origin := reports.OriginUpgrade // with no swap, all of it runs on the new build
	swapped := false
	for i, s := range t.Steps {
		for _, a := range s.Do {
			switch {
			case a.Start == nil || origins[a.Start.Build] == "":
			case i < step:
				origin, swapped = origins[a.Start.Build], true
			case !swapped && a.Start.Build == timeline.To:
				return reports.OriginExisting
			default:
				return origin
			}
		}
	}
	return origin
}
