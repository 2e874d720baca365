package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// controlRuns is how often the old build is run alone before what may be a race is blamed on the new one.
const controlRuns = 3

// compare runs the case on the old build alone, keeps that as evidence, and attributes the attempt's violations.
func (e *Engine) compare(ctx context.Context, c Case, a *attempt, blank reports.Result, step func(int, string)) {
	t, _ := c.Scenario.Timeline() // Run has looked
	c.Scenario = cmp.Or(c.Lighter, c.Scenario)
	var control attempt
	var seen []reports.Violation
	runs := 0
	for ; runs == 0 || runs < controlRuns && mayBeRace(a.result, t, seen) && ctx.Err() == nil; runs++ {
		next := e.try(ctx, e.plan.Control(), c, a.seed+uint64(runs), blank, func(index int, text string) { step(index, text+", on the old build alone") })
		recognise(&next.result, t, e.plan.Control())
		if runs == 0 || len(next.result.Violations) > len(control.result.Violations) {
			control = next
		}
		seen = append(seen, next.result.Violations...)
	}
	if len(a.result.Violations)+len(seen) > 0 {
		a.keepControl(control)
	}
	if runs > 1 {
		a.result.Notes = append(slices.Clip(a.result.Notes), fmt.Sprintf("the old build was run alone %d times, in case this is a race that it has too", runs))
	}
	control.result.Violations = seen
	attribute(&a.result, t, control.result)
}

// keepControl adds the old build's run to the evidence.
func (a *attempt) keepControl(control attempt) {
	const prefix = "old-build-"
	if a.evidence == nil {
		a.evidence = runner.Files{}
	}
	for name, content := range control.evidence {
		a.evidence[prefix+name] = content
	}
	a.evidence[prefix+"result.json"], a.control = asJSON(control.result), control.history
}

// mayBeRace reports whether a violation that the old build has not shown is so small, or so like one that it has, that it might yet.
func mayBeRace(result reports.Result, t *timeline.Timeline, seen []reports.Violation) bool {
	const fewProbes = 10
	unexplained := slices.DeleteFunc(slices.Clone(result.Violations), func(v reports.Violation) bool { return shownBefore(v, t, seen) })
	small := len(unexplained) > 0 && !slices.ContainsFunc(unexplained, func(v reports.Violation) bool { return v.Count > fewProbes })
	return small || slices.ContainsFunc(unexplained, func(v reports.Violation) bool {
		return slices.ContainsFunc(seen, func(old reports.Violation) bool { return old.Excuses(v) })
	})
}

func shownBefore(v reports.Violation, t *timeline.Timeline, seen []reports.Violation) bool {
	return slices.ContainsFunc(seen, func(old reports.Violation) bool {
		return (old.Excuses(v) || v.Vital && old.Rule == v.Rule) && (!t.Swaps() || sameStep(old, v))
	})
}

// attribute labels each failure of a run with two builds, and lists its fixes.
// The control is the same scenario on the old build alone, where swaps are restarts.
func attribute(result *reports.Result, t *timeline.Timeline, control reports.Result) {
	if control.Verdict == reports.Error {
		result.Notes = append(slices.Clip(result.Notes), "the old build could not be judged alone: "+control.Reason)
	}
	for i := range result.Violations {
		v := &result.Violations[i]
		v.Origin = reports.OriginExisting
		if shownBefore(*v, t, control.Violations) || v.Step == nil {
			continue
		}
		v.Origin = lastSwap(t, v.Step.Index)
		// What the upgrade broke goes on into the step that rolls it back.
		for _, earlier := range result.Violations[:i] {
			if earlier.Promise == v.Promise && earlier.Origin == reports.OriginUpgrade && !earlier.Recovered && earlier.Step.Index == v.Step.Index-1 {
				v.Origin = reports.OriginUpgrade
			}
		}
	}
	for _, old := range control.Failures() {
		still := slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Promise == old.Promise })
		if still || result.Verdict == reports.Error {
			continue
		}
		if old.Affected = nil; !slices.Contains(result.Fixed, old.Promise) {
			result.Fixed, result.Mended = append(result.Fixed, old.Promise), append(result.Mended, old)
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
