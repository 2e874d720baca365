package review

import (
	"context"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/manifests"
	"github.com/throughline/throughline/scenarios/timeline"
)

// trial is one other plan, as far as it has run.
type trial struct {
	*Review
	engine   *engine.Engine
	progress Progress
	plan     reports.Plan
	results  []reports.Result
}

// tryPlans runs the user's Services through the safer ways to make the same upgrade.
func (r *Review) tryPlans(ctx context.Context, e *engine.Engine, progress Progress) (plans []reports.Plan, results []reports.Result) {
	if !r.subject.Proxy {
		return nil, nil
	}
	drained := &trial{Review: r, engine: e, progress: progress, plan: reports.Plan{Name: "Drain each node, and reboot it into the new build"}}
	drained.run(ctx, "drain-and-reboot", r.options.From, r.options.To, r.survey.Batches, (*manifests.Batch).Drained)
	trials := []*trial{drained}
	if from, to := r.subject.From, r.subject.To; from.Implementation == to.Implementation && from.Mode != to.Mode && from.Version != to.Version {
		trials = append(trials, &trial{Review: r, engine: e, progress: progress, plan: reports.Plan{Name: "Change the version first, and the mode later"}})
		trials[1].inTwoSteps(ctx)
	}
	for _, t := range trials {
		plans, results = append(plans, t.plan), append(results, t.results...)
	}
	return plans, results
}

// inTwoSteps tries a few Services first, since loading all takes long, and only makes a gap longer.
func (t *trial) inTwoSteps(ctx context.Context) {
	between := engine.WithSourceOf(t.options.From, t.options.To)
	bare := func(b *manifests.Batch) *timeline.Timeline { return b.InPlace(nil) }
	t.run(ctx, "version-first", t.options.From, between, t.survey.Batches[:1], bare)
	t.run(ctx, "mode-later", between, t.options.To, t.survey.Batches[:1], bare)
	if t.plan.Upgrade.Safe && t.ballast != nil {
		t.run(ctx, "version-first-loaded", t.options.From, between, t.survey.Batches, t.loadedInPlace)
		t.run(ctx, "mode-later-loaded", between, t.options.To, t.survey.Batches, t.loadedInPlace)
	}
}

// run adds one leg to the trial, and judges all legs so far.
func (t *trial) run(ctx context.Context, leg, from, to string, batches []*manifests.Batch, write func(*manifests.Batch) *timeline.Timeline) {
	var cases []engine.Case
	for _, b := range batches {
		line := write(b)
		line.Name = "plan/" + leg + "." + strings.TrimPrefix(line.Name, "service/")
		cases, t.plan.Scenarios = append(cases, t.caseOf(b, line)), append(t.plan.Scenarios, line.Name)
	}
	if e, err := t.engine.Between(from, to); err != nil {
		t.plan.Reason = "It could not be tried: " + err.Error()
	} else {
		t.progress.More(len(cases))
		t.results = append(t.results, e.RunFew(ctx, cases, t.progress, timedAtOnce())...)
	}
	causes := t.causesOf(t.results)
	t.plan.Upgrade = t.answer(causes, reports.OriginUpgrade, t.results, t.plan.Scenarios)
	t.plan.Rollback = t.answer(causes, reports.OriginRollback, t.results, t.plan.Scenarios)
	if i := slices.IndexFunc(t.results, func(r reports.Result) bool { return r.Reason != "" }); i >= 0 {
		t.plan.Reason = "It could not be tried: " + t.results[i].Reason + "."
	}
	if i := slices.IndexFunc(causes, reports.Cause.Blocks); i >= 0 {
		t.plan.Reason = causes[i].Symptom
	}
}
