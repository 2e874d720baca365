package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// interrupter is a tier that can tell where a job's target could be interrupted, by the index of the step.
type interrupter interface {
	Gaps(context.Context, *runner.Job) ([][]timeline.Interrupt, error)
}

// everyGap runs a case that has passed once more for each interruption that it has room for. It returns the first variant
// that does not pass, or else the case itself. A scenario's own checks were written for its plain run, and judge only that.
func (e *Engine) everyGap(ctx context.Context, c Case, plain attempt, blank reports.Result) (Case, attempt) {
	t, _ := c.Scenario.Timeline() // Run has looked
	job, err := e.job(e.plan, t, plain.seed)
	var gaps [][]timeline.Interrupt
	if tier, ok := e.tier.(interrupter); ok && err == nil {
		gaps, err = tier.Gaps(ctx, job)
	}
	if err != nil {
		plain.result = withError(plain.result, err)
		return c, plain
	}
	runs := 0
	for step, interruptions := range gaps {
		if slices.ContainsFunc(t.Steps[step].Do, func(a timeline.Action) bool { return a.Interrupt != nil || a.Inspect != nil }) {
			continue
		}
		for _, in := range interruptions {
			changed, variant := *t, c
			changed.Steps = slices.Clone(t.Steps)
			changed.Steps[step] = t.Steps[step].Interrupted(in)
			variant.Scenario = scenarios.FromTimeline(&changed)
			if a := e.try(ctx, e.plan, variant, plain.seed, blank, func(int, string) {}); a.result.Verdict != reports.Pass {
				return variant, a
			}
			runs++
		}
	}
	plain.result.Notes = append(slices.Clip(plain.result.Notes), fmt.Sprintf("it also passed with each of %d interruptions", runs))
	return c, plain
}
