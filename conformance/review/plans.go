package review

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/manifests"
	"github.com/throughline/throughline/scenarios/timeline"
)

// trial is one other plan, as far as it has run.
type trial struct {
	plan    reports.Plan
	results []reports.Result
}

// leg is one upgrade of a plan.
type leg struct {
	trial    *trial
	from, to string
	cases    []engine.Case
}

// tryPlans runs the user's Services through the safer ways to make the same upgrade.
func (r *Review) tryPlans(ctx context.Context, e *engine.Engine, progress Progress) (plans []reports.Plan, results []reports.Result) {
	if !r.subject.Proxy {
		return nil, nil
	}
	all, from, to := r.survey.Batches, r.options.From, r.options.To
	drained, staged := &trial{plan: reports.Plan{Name: "Drain each node, and reboot it into the new build"}}, &trial{plan: reports.Plan{Name: "Change the version first, and the mode later"}}
	legs := []leg{{drained, from, to, r.planCases("drain-and-reboot", all, (*manifests.Batch).Drained)}}
	between := engine.WithSourceOf(from, to)
	stages := func(suffix string, batches []*manifests.Batch, write func(*manifests.Batch) *timeline.Timeline) []leg {
		return []leg{{staged, from, between, r.planCases("version-first"+suffix, batches, write)}, {staged, between, to, r.planCases("mode-later"+suffix, batches, write)}}
	}
	// A few Services come first, since loading all takes long, and only makes a gap longer.
	if old, next := r.subject.From, r.subject.To; old.Implementation == next.Implementation && old.Mode != next.Mode && old.Version != next.Version {
		legs = append(legs, stages("", all[:1], func(b *manifests.Batch) *timeline.Timeline { return b.InPlace(nil) })...)
	}
	r.runLegs(ctx, e, progress, legs)
	if staged.plan.Upgrade.Safe && r.ballast != nil {
		for _, l := range stages("-loaded", all, r.loadedInPlace) {
			r.runLegs(ctx, e, progress, []leg{l})
		}
	}
	for _, t := range []*trial{drained, staged} {
		if len(t.plan.Scenarios) > 0 {
			plans, results = append(plans, t.plan), append(results, t.results...)
		}
	}
	return plans, results
}

func (r *Review) planCases(name string, batches []*manifests.Batch, write func(*manifests.Batch) *timeline.Timeline) (cases []engine.Case) {
	for _, b := range batches {
		t := write(b)
		t.Name = "plan/" + name + "." + strings.TrimPrefix(t.Name, "service/")
		cases = append(cases, r.caseOf(b, t))
	}
	return cases
}

// runLegs runs them side by side, and judges their trials by all legs so far.
func (r *Review) runLegs(ctx context.Context, e *engine.Engine, progress Progress, legs []leg) {
	results := make([][]reports.Result, len(legs))
	var running sync.WaitGroup
	for i, l := range legs {
		between, err := e.Between(l.from, l.to)
		if err != nil {
			l.trial.plan.Reason = "It could not be tried: " + err.Error()
			continue
		}
		progress.More(len(l.cases))
		running.Go(func() { results[i] = between.RunFew(ctx, l.cases, progress, timedAtOnce()) })
	}
	running.Wait()
	for i, l := range legs {
		for _, c := range l.cases {
			l.trial.plan.Scenarios = append(l.trial.plan.Scenarios, c.Name)
		}
		l.trial.results = append(l.trial.results, results[i]...)
		r.judge(l.trial)
	}
}

func (r *Review) judge(t *trial) {
	causes := r.causesOf(t.results)
	t.plan.Upgrade = r.answer(causes, reports.OriginUpgrade, t.results, t.plan.Scenarios)
	t.plan.Rollback = r.answer(causes, reports.OriginRollback, t.results, t.plan.Scenarios)
	if i := slices.IndexFunc(t.results, func(r reports.Result) bool { return r.Reason != "" }); i >= 0 {
		t.plan.Reason = "It could not be tried: " + t.results[i].Reason + "."
	}
	if i := slices.IndexFunc(causes, reports.Cause.Blocks); i >= 0 {
		t.plan.Reason = causes[i].Symptom
	}
}
