package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throughline/throughline/reports/internal/view"
)

// present judges the report against the baseline, which may be nil, and puts it into words.
func (r *Report) present(baseline *Report) *view.Report {
	v := &view.Report{Tally: view.Tally{}, Deselected: sortedSet(r.Deselected)}
	changes := Diff(cmp.Or(baseline, &Report{}), r)
	column := r.columnNamer()
	for _, c := range changes {
		if c.New == nil && !c.Regression() {
			continue
		}
		result := presentResult(r.Review.excuse(c), baseline != nil)
		result.Column = column(c.subject())
		if c.New == nil && r.partial() {
			result.Change += " from a partial report"
		}
		v.Results = append(v.Results, result)
		v.Columns = append(v.Columns, result.Column)
		v.Tally[result.Status]++
	}
	v.Columns = sortedSet(v.Columns)
	for i := range v.Results {
		if result := &v.Results[i]; len(v.Columns) > 1 {
			result.Title += " on " + result.Column
		}
	}
	v.Standings, v.Lost = standings(v), asStrings(r.unacceptedLosses(baseline))
	v.Figures = figureTables(r, column)
	r.presentRun(v)
	v.Status, v.Headline = r.headline(v, baseline)
	v.Plots = plots(r.Measurements)
	if r.Review != nil {
		r.presentReview(v)
	}
	return v
}

// columnNamer names a result's target, with its tier if the report has several.
// Where the report has one target, a baseline's result counts as that target's.
func (r *Report) columnNamer() func(*Result) string {
	targets, tiers := r.targetNames(), r.tiers()
	return func(result *Result) string {
		name := result.Target
		if len(targets) == 1 && len(r.Parts) == 0 {
			name = targets[0]
		}
		name = cmp.Or(name, "the target")
		if len(tiers) > 1 || !admits(tiers, result.Tier) {
			name += " (" + result.Tier + ")"
		}
		return name
	}
}

const (
	kubernetesTitle  = "Kubernetes requirements"
	throughlineTitle = "Throughline's stricter promises"
)

// standings counts each scenario that ran under Throughline's promises, and each that is not only Throughline's under
// Kubernetes' requirements or the optional features. It fails under a heading only by the rules that belong there.
func standings(v *view.Report) []view.Standing {
	var all []view.Standing
	for _, column := range v.Columns {
		required, optional, stricter := view.Tally{}, view.Tally{}, view.Tally{}
		for i := range v.Results {
			result := &v.Results[i]
			if result.Column != column || result.Status == view.Missing {
				continue
			}
			if result.Own {
				stricter[result.Status]++
				continue
			}
			if result.Status != view.Skipped {
				stricter[result.StatusBy(true)]++
			}
			if len(result.Optional) > 0 {
				optional[result.StatusBy(false)]++
			} else {
				required[result.StatusBy(false)]++
			}
		}
		for _, s := range []view.Standing{{Title: kubernetesTitle, Tally: required}, {Title: "Optional features", Tally: optional}, {Title: throughlineTitle, Tally: stricter}} {
			if len(s.Tally) > 0 {
				s.Column = column
				all = append(all, s)
			}
		}
	}
	return all
}

func (r *Report) headline(v *view.Report, baseline *Report) (view.Status, string) {
	code := r.ExitCode(baseline)
	regressions := v.Where(func(r *view.Result) bool { return r.Regression })
	var lost, unrun string
	if features := r.unacceptedLosses(baseline); len(features) > 0 {
		lost = "new build loses " + strings.Join(asStrings(features), ", ")
	}
	also := func(text string) string { return strings.TrimSuffix(text+", and the "+lost, ", and the ") }
	if skipped := v.Where(func(r *view.Result) bool { return r.Status == view.Skipped && !r.Own && len(r.Optional) == 0 }); len(skipped) == 1 {
		unrun = ", but 1 of Kubernetes' requirements was not run"
	} else if len(skipped) > 1 {
		unrun = fmt.Sprintf(", but %d of Kubernetes' requirements were not run", len(skipped))
	}
	switch {
	case len(regressions) > 0:
		return view.Failed, also(view.Count(len(regressions), "regression") + " against the baseline")
	case v.Tally[view.Failed] > 0:
		return view.Failed, also(view.Count(v.Tally[view.Failed], "scenario") + " failed")
	case code == 1:
		return view.Failed, "The " + lost
	case v.Tally[view.Errored] > 0:
		return view.Errored, "The testbed could not judge " + view.Count(v.Tally[view.Errored], "scenario")
	case r.partial():
		return view.Errored, "The run is incomplete"
	case code != 0:
		return view.Errored, "No scenario ran"
	case baseline != nil:
		return view.Passed, "No regressions against the baseline" + unrun
	}
	if gaps := v.Where(func(r *view.Result) bool { return len(r.Tolerated()) > 0 }); len(gaps) > 0 {
		return view.Passed, fmt.Sprintf("Every scenario that ran passed, %d with a tolerated gap%s", len(gaps), unrun)
	}
	return view.Passed, "Every scenario that ran passed" + unrun
}

func (r *Report) presentRun(v *view.Report) {
	for _, t := range r.Targets {
		target := view.Target{Name: t.Name, Features: strings.Join(asStrings(t.Features), ", ")}
		for i, b := range t.Builds {
			build := view.Build{Name: b.Name, Version: b.Version, Digest: b.Digest, Settings: b.Settings}
			if len(t.Builds) == 2 {
				build.Role = [...]string{"from", "to"}[i]
			}
			target.Builds = append(target.Builds, build)
		}
		if b := t.With; b != nil {
			target.Builds = append(target.Builds, view.Build{Role: "with", Name: b.Name, Version: b.Version, Digest: b.Digest, Settings: b.Settings})
		}
		v.Targets = append(v.Targets, target)
	}
	run := r.Run
	if run == nil {
		return
	}
	v.Started, v.Unfinished = run.Started, sortedSet(run.Unfinished)
	var seeds []string
	interrupted := false
	for _, p := range r.parts() {
		if p.Run != nil {
			seeds = append(seeds, strconv.FormatUint(p.Run.Seed, 10))
			interrupted = interrupted || p.Run.Partial
		}
	}
	if run.Superseded {
		v.Warnings = append(v.Warnings, "These results are of an earlier run: a later one has begun in this folder, and has finished no scenario.")
	} else if interrupted {
		v.Warnings = append(v.Warnings, "This report is partial: the run is under way, or was interrupted.")
	}
	for _, gap := range missingShards(r.Parts) {
		v.Warnings = append(v.Warnings, "This report is partial: "+gap+".")
	}
	var started, merged, tolerated string
	if run.TolerateSeconds > 0 {
		tolerated = view.Seconds(run.TolerateSeconds)
	}
	if !run.Started.IsZero() {
		started = run.Started.UTC().Format("2006-01-02 15:04 UTC")
	}
	if len(r.Parts) > 0 {
		merged = view.Count(len(r.Parts), "run")
	}
	v.Facts = slices.DeleteFunc([]view.Fact{
		{Label: "tier", Text: strings.Join(r.tiers(), ", ")},
		{Label: "API", Text: run.API},
		{Label: "kernel", Text: run.Kernel},
		{Label: "seed", Text: view.Some(sortedSet(seeds), 8)},
		{Label: "focus", Text: run.Focus},
		{Label: "label", Text: run.Label},
		{Label: "tolerating", Text: tolerated},
		{Label: "shard", Text: run.Shard},
		{Label: "merged from", Text: merged},
		{Label: "started", Text: started},
		{Label: "took", Text: took(run.Seconds)},
		{Label: "throughline", Text: run.Throughline},
	}, func(f view.Fact) bool { return f.Text == "" })
}

func took(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}

func asStrings[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v)
	}
	return texts
}
