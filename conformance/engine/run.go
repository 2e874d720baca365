package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// attempt is one run of one scenario.
type attempt struct {
	result reports.Result
	// control is the history of the old build alone, if that is evidence.
	history, control *history.History
	evidence         runner.Files
	seed             uint64
}

// Run runs one case, and saves its files. It fails only if ctx ends first.
func (e *Engine) Run(ctx context.Context, c Case, step func(index int, text string)) (reports.Result, error) {
	result := reports.Result{Scenario: c.Name, Target: e.plan.Label, Tier: e.options.tier(), Verdict: reports.Unsupported, Reason: c.Untestable, Notes: c.Notes}
	if c.Scenario == nil || ctx.Err() != nil {
		return result, ctx.Err()
	}
	t, err := c.Scenario.Timeline()
	if err != nil {
		return withError(result, err), nil
	}
	result.Description, result.Reports, result.Needs = t.Description, t.Reports, t.Needs()
	for _, f := range e.plan.Lost() {
		if slices.Contains(result.Needs, f) {
			result.Lost = append(result.Lost, f)
		}
	}
	if t.Build != "" || slices.Contains(t.Labels, timeline.NativeOnly) {
		result.Basis = history.Throughline
	}
	result.Reason = e.Unsupported(t)
	if result.Reason != "" {
		return result, nil
	}
	for _, target := range e.plan.Targets() {
		result.Notes = slices.Compact(slices.Concat(result.Notes, target.Notes))
	}
	if err := e.starts.hopeless(t); err != nil {
		return e.keep(c, t, &attempt{result: withError(result, err), seed: e.options.Seed}), nil
	}
	began := time.Now()
	worst := e.repeat(ctx, c, result, step)
	e.starts.note(t, worst.result)
	if e.options.EveryGap && worst.result.Verdict == reports.Pass {
		c, worst = e.everyGap(ctx, c, worst, result)
		t, _ = c.Scenario.Timeline() // it has been run
	}
	if e.plan.Compares && worst.history != nil && (!c.BlameOnly || len(worst.result.Violations) > 0) {
		e.compare(ctx, c, &worst, result, step)
	}
	recognise(&worst.result, t, e.plan)
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	worst.result.Seconds = seconds(time.Since(began))
	return e.keep(c, t, &worst), nil
}

// Unsupported says why the target or the tier cannot run the timeline, or is empty.
func (e *Engine) Unsupported(t *timeline.Timeline) string {
	if reason := cmp.Or(e.plan.Unsupported(t), checks.Unsupported(t)); reason != "" {
		return reason
	}
	job, err := e.job(e.plan, t, e.options.Seed)
	if err != nil {
		return "" // a mistake, which running it reports
	}
	return e.tier.Unsupported(job)
}

func (e *Engine) job(plan *targets.Plan, t *timeline.Timeline, seed uint64) (*runner.Job, error) {
	job, err := plan.Job(t, seed)
	if err == nil {
		job.RealAPI, job.Bystanders, job.Patience = e.options.API == realAPI, true, max(e.options.Patience, e.options.Tolerate+time.Second)
	}
	return job, err
}

// withError gives the result the verdict error, unless it has failed already.
func withError(result reports.Result, err error) reports.Result {
	if result.Verdict == reports.Fail {
		result.Notes = append(slices.Clip(result.Notes), err.Error())
	} else {
		result.Verdict, result.Reason = reports.Error, err.Error()
	}
	return result
}

// repeat returns the worst of the attempts, and of equally bad ones the first.
func (e *Engine) repeat(ctx context.Context, c Case, blank reports.Result, step func(int, string)) attempt {
	badness := map[reports.Verdict]int{reports.Pass: 1, reports.Error: 2, reports.Fail: 3}
	var worst attempt
	failed := 0
	for i := 0; i < max(e.options.Repeat, 1) && ctx.Err() == nil; i++ {
		a := e.try(ctx, e.plan, c, cmp.Or(c.Seed, e.options.Seed)+uint64(i), blank, step)
		if a.result.Verdict == reports.Fail {
			failed++
		}
		if badness[a.result.Verdict] > badness[worst.result.Verdict] {
			worst = a
		}
	}
	if e.options.Repeat > 1 {
		worst.result.Runs, worst.result.FailedRuns = e.options.Repeat, failed
	}
	return worst
}

func (e *Engine) try(ctx context.Context, plan *targets.Plan, c Case, seed uint64, blank reports.Result, step func(int, string)) attempt {
	a := attempt{result: blank, seed: seed}
	t, _ := c.Scenario.Timeline() // Run has looked
	job, err := e.job(plan, t, seed)
	if err == nil {
		a.evidence, err = e.tier.Run(ctx, job, runner.Observer{Step: step, Log: e.logKeeper(c.Name), Judge: func(h *history.History) runner.Wanted {
			a.history, a.result = h, judge(blank, h, c.Scenario.Checks(), e.options.Tolerate)
			wanted := runner.Wanted{State: a.result.Verdict != reports.Pass}
			for _, v := range a.result.Violations {
				wanted.Around = append(wanted.Around, history.Time(v.Seconds*float64(time.Second)))
			}
			return wanted
		}})
	}
	if err != nil {
		a.result = withError(a.result, err)
	}
	return a
}
