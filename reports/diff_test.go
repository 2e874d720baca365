package reports_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	pass, fail           = reports.Pass, reports.Fail
	unsupported, errored = reports.Unsupported, reports.Error
	absent               = reports.Verdict("")
)

// kinds gives each change as "scenario: kind".
func kinds(baseline, r *reports.Report) string {
	var all []string
	for _, c := range reports.Diff(baseline, r) {
		subject := c.New
		if subject == nil {
			subject = c.Old
		}
		all = append(all, fmt.Sprintf("%s: %s", subject.Scenario, c.Kind))
	}
	return strings.Join(all, ", ")
}

func inTier(tier string, r reports.Result) reports.Result {
	r.Tier = tier
	return r
}

func TestEveryPairOfVerdicts(t *testing.T) {
	type outcome struct {
		kind reports.ChangeKind
		exit int
	}
	// The columns are the new verdict.
	columns := []reports.Verdict{pass, fail, unsupported, errored, absent}
	for was, row := range map[reports.Verdict][]outcome{
		pass:        {{reports.Unchanged, 0}, {reports.NewFailure, 1}, {reports.LostPass, 1}, {reports.LostPass, 1}, {reports.LostPass, 1}},
		fail:        {{reports.Fix, 0}, {reports.KnownFailure, 0}, {reports.Unjudged, 0}, {reports.Unjudged, 2}, {reports.Unjudged, 0}},
		unsupported: {{reports.NewPass, 0}, {reports.NewFailure, 1}, {reports.Unchanged, 0}, {reports.Unjudged, 2}, {reports.Unjudged, 0}},
		errored:     {{reports.NewPass, 0}, {reports.NewFailure, 1}, {reports.Unjudged, 0}, {reports.Unchanged, 2}, {reports.Unjudged, 0}},
		absent:      {{reports.NewPass, 0}, {reports.NewFailure, 1}, {reports.Unjudged, 0}, {reports.Unjudged, 2}},
	} {
		with := func(v reports.Verdict) *reports.Report {
			r := run(result("z/other", pass))
			if v != absent {
				r.Results = append(r.Results, result("a/x", v))
			}
			return r
		}
		for i, want := range row {
			baseline, r := with(was), with(columns[i])
			change := reports.Diff(baseline, r)[0]
			if got := (outcome{change.Kind, r.ExitCode(baseline)}); got != want || change.Regression() != (want.exit == 1) {
				t.Errorf("%q, then %q: got %v and regression %t, want %v", was, columns[i], got, change.Regression(), want)
			}
		}
	}
}

func TestKnownFailureThatBreaksAFurtherPromise(t *testing.T) {
	baseline := run(result("a/x", fail, "continuity", "availability"))
	for want, broken := range map[string][]timeline.Promise{
		"known failure [] false":          {"availability", "availability"},
		"worse failure [separation] true": {"continuity", "separation", "separation"},
		"worse failure [membership] true": {"membership"},
	} {
		c := baseline.Compare(result("a/x", fail, broken...))
		wantEqual(t, fmt.Sprint(c.Kind, " ", c.Promises, " ", c.Regression()), want)
	}
	var none *reports.Report
	wantEqual(t, none.Compare(result("a/x", fail)).Kind, reports.NewFailure)
}

func TestMatching(t *testing.T) {
	known := result("a/x", fail, "continuity")
	for _, c := range []struct {
		name     string
		old, now *reports.Report
		want     string
	}{
		{"one target each, whatever their names", run(on("1.0", known)), run(on("1.1", known)), "a/x: known failure"},
		{"never across tiers", run(known), run(inTier("kind", known)), "a/x: new failure, a/x: deselected"},
		{"by target if the baseline has several", run(on("one", known), on("two", result("a/x", pass))), run(on("two", known)),
			"a/x: deselected, a/x: new failure"},
		{"by target if the report has several", run(on("one", known)), run(on("one", known), on("two", known)),
			"a/x: known failure, a/x: new failure"},
		{"an entry without a target serves all", run(on("", known)), run(on("one", known), on("two", known)),
			"a/x: known failure, a/x: known failure"},
		{"an entry with a target comes first", run(on("", known), on("two", result("a/x", pass))), run(on("one", known), on("two", known)),
			"a/x: known failure, a/x: new failure"},
		{"one of several targets loses a pass", run(on("one", result("a/x", pass)), on("two", result("a/x", pass))),
			run(on("one", result("a/x", pass)), on("two", result("a/y", pass))), "a/x: unchanged, a/x: lost pass, a/y: new pass"},
	} {
		t.Run(c.name, func(t *testing.T) { wantEqual(t, kinds(c.old, c.now), c.want) })
	}
}

func TestOnlyDeselectionExcusesAMissingPass(t *testing.T) {
	baseline := run(result("a/x", pass), result("a/y", pass))
	for name, c := range map[string]struct {
		edit func(*reports.Report)
		want reports.ChangeKind
	}{
		"deselected":               {func(r *reports.Report) { r.Deselected = []string{"a/y"} }, reports.Deselected},
		"a run of given timelines": {func(r *reports.Report) { r.Run.Only = true }, reports.Deselected},
		"gone from a focused run":  {func(r *reports.Report) { r.Run.Focus, r.Deselected = "^a/", []string{"b/z"} }, reports.LostPass},
		"not reached":              {func(r *reports.Report) { r.Run.Partial, r.Run.Unfinished = true, []string{"a/y"} }, reports.LostPass},
		"a report without a run":   {func(r *reports.Report) { r.Run = nil }, reports.LostPass},
		"a report without results": {func(r *reports.Report) { r.Results = nil }, reports.LostPass},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(result("a/x", pass))
			c.edit(r)
			wantEqual(t, reports.Diff(baseline, r)[1].Kind, c.want)
		})
	}
}

func TestExitCodeWithoutABaseline(t *testing.T) {
	partial := func(r *reports.Report) *reports.Report {
		r.Run.Partial = true
		return r
	}
	for name, c := range map[string]struct {
		report *reports.Report
		want   int
	}{
		"passes and skips":       {run(result("a/x", pass), result("a/y", unsupported)), 0},
		"a failure and an error": {run(result("a/x", errored), result("a/y", fail)), 1},
		"an error":               {run(result("a/x", pass), result("a/y", errored)), 2},
		"only skips":             {run(result("a/x", unsupported)), 2},
		"nothing":                {run(), 2},
		"interrupted":            {partial(run(result("a/x", pass))), 2},
		"failed and interrupted": {partial(run(result("a/x", fail))), 1},
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, c.report.ExitCode(nil), c.want) })
	}
}

func TestWriteDiff(t *testing.T) {
	var out strings.Builder
	reports.WriteDiff(&out, reports.Diff(load(t, "testdata/baseline.json"), load(t, "testdata/schema-1.json")), false)
	wantGolden(t, "diff.txt", out.String())
}

func TestWriteDiffNamesTargetsAndTiersWhereItMust(t *testing.T) {
	var out strings.Builder
	old := run(on("one", result("a/x", fail, "continuity")), on("two", inTier("sim", result("a/x", pass))))
	now := run(on("one", result("a/x", fail, "separation")), on("two", inTier("sim", result("a/x", errored))))
	reports.WriteDiff(&out, reports.Diff(old, now), false)
	wantText(t, out.String(), "- a/x on one (netns)", "now also breaks separation", "now keeps continuity",
		"- a/x on two (sim)", "it passed before, and is now in error", "\n2 regressions, 0 fixed, 0 known failures\n")
}

// anyRun generates a run of a few scenarios on a few targets and tiers.
func anyRun() *rapid.Generator[*reports.Report] {
	one := rapid.Custom(func(t *rapid.T) reports.Result {
		r := result(rapid.SampledFrom([]string{"a/x", "a/y", "b/x"}).Draw(t, "scenario"), rapid.SampledFrom([]reports.Verdict{pass, fail, unsupported, errored}).Draw(t, "verdict"))
		if r.Verdict == fail {
			r = result(r.Scenario, fail, rapid.SliceOfN(rapid.SampledFrom(timeline.Promises()[:3]), 1, 3).Draw(t, "promises")...)
		}
		r.Target, r.Tier = rapid.SampledFrom([]string{"one", "two"}).Draw(t, "target"), rapid.SampledFrom([]string{"netns", "sim"}).Draw(t, "tier")
		return r
	})
	distinct := rapid.SliceOfNDistinct(one, 0, 8, func(r reports.Result) string { return r.Scenario + r.Target + r.Tier })
	return rapid.Map(distinct, func(results []reports.Result) *reports.Report { return run(results...) })
}

func TestDiffProperties(t *testing.T) {
	for seed := range 500 {
		old, now := anyRun().Example(2*seed), anyRun().Example(2*seed+1)
		for _, c := range reports.Diff(now, now) {
			if c.Kind != reports.Unchanged && c.Kind != reports.KnownFailure {
				t.Fatalf("seed %d: against itself, a report has a %s", seed, c.Kind)
			}
		}
		seen := map[*reports.Result]int{}
		for _, c := range reports.Diff(old, now) {
			seen[c.Old]++
			seen[c.New]++
		}
		for _, r := range []*reports.Report{old, now} {
			for i := range r.Results {
				if n := seen[&r.Results[i]]; n != 1 {
					t.Fatalf("seed %d: %+v is in %d changes", seed, r.Results[i], n)
				}
			}
		}
	}
}
