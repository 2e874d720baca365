package explore_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore"
)

// pretence judges timelines by looking at them. A deleted Service breaks convergence over UDP, and a relist availability over TCP.
type pretence struct {
	// once makes the faults show only in a seed's own run.
	once bool
	// ran follows every run.
	ran func()
}

func violation(promise timeline.Promise, protocol timeline.Protocol, outcome string) reports.Violation {
	return reports.Violation{Promise: promise, Packet: &reports.Packet{Protocol: protocol, Outcome: outcome}}
}

var (
	stale   = violation(timeline.Convergence, timeline.UDP, "answered")
	refused = violation(timeline.Availability, timeline.TCP, "refused")
)

func (p *pretence) Run(ctx context.Context, c engine.Case, _ func(int, string)) (reports.Result, error) {
	result := reports.Result{Scenario: c.Name, Target: "pretence", Tier: "sim", Verdict: reports.Pass}
	line, err := c.Scenario.Timeline()
	if err != nil || ctx.Err() != nil {
		return result, ctx.Err()
	}
	for a := range line.Actions() {
		switch {
		case p.once && strings.HasSuffix(c.Name, "-shrunk"):
		case a.DeleteService != "":
			result.Verdict, result.Violations = reports.Fail, append(result.Violations, stale)
		case a.Relist != nil:
			result.Verdict, result.Violations = reports.Fail, append(result.Violations, refused)
		}
	}
	if p.ran != nil {
		p.ran()
	}
	return result, nil
}

func (*pretence) Unsupported(line *timeline.Timeline) string {
	return map[bool]string{true: "no features"}[len(line.Needs()) > 0]
}
func (*pretence) Workers() int                 { return 3 }
func (*pretence) Tier() string                 { return "sim" }
func (*pretence) Features() []timeline.Feature { return nil }

func (*pretence) Report(chosen engine.Chosen, results []reports.Result) *reports.Report {
	return &reports.Report{
		Run: &reports.Run{Only: chosen.Only, Partial: len(results) < len(chosen.Cases)}, Targets: []reports.Target{{Name: "pretence"}}, Results: results,
	}
}

func run(t *testing.T, e explore.Engine, options explore.Options) *explore.Outcome {
	t.Helper()
	options.Seeds = explore.Seeds{First: 1, Last: 60}
	outcome, err := explore.Run(t.Context(), e, options)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func symptoms(outcome *explore.Outcome) (texts []string) {
	for _, f := range outcome.Findings {
		texts = append(texts, f.Symptom.String())
	}
	return slices.Sorted(slices.Values(texts))
}

func TestEachKindOfFailureIsShrunkAndSaved(t *testing.T) {
	out := t.TempDir()
	outcome := run(t, &pretence{}, explore.Options{Out: out, ShrinkRuns: 300})
	if got := symptoms(outcome); !slices.Equal(got, []string{"availability (TCP, refused)", "convergence (UDP, answered)"}) {
		t.Fatalf("found %v", got)
	}
	for _, f := range outcome.Findings {
		source, err := os.ReadFile(filepath.Join(out, f.Source))
		cause := map[timeline.Promise]string{timeline.Availability: ".Relist(", timeline.Convergence: ".Delete()"}[f.Symptom.Promise]
		if err != nil || len(f.Steps) != 2 || !strings.Contains(string(source), cause) || !slices.Contains(f.Shrunk.Files.Evidence, f.Source) {
			t.Errorf("%s was shrunk to %q (%v):\n%s", f.Symptom, f.Steps, err, source)
		}
	}
	if n, status := len(outcome.Report.Results), outcome.Report.ExitCode(outcome.Baseline); n != 62 || status != 1 {
		t.Errorf("%d results, and the status %d", n, status)
	}
}

func TestAFailureThatDoesNotComeAgainStillFails(t *testing.T) {
	outcome := run(t, &pretence{once: true}, explore.Options{ShrinkRuns: 300})
	if f := outcome.Findings[0]; f.Shrunk != nil || !strings.Contains(f.Note, "timing") || outcome.Report.ExitCode(nil) != 1 {
		t.Errorf("got %+v", f)
	}
}

func TestABaselineHidesOnlyItsOwnSymptoms(t *testing.T) {
	known := func(tier string, violations ...reports.Violation) *reports.Report {
		return &reports.Report{Results: []reports.Result{
			{Scenario: "udp/known", Tier: tier, Verdict: reports.Fail, Violations: violations}, {Scenario: "udp/sound", Tier: tier, Verdict: reports.Pass},
		}}
	}
	for name, c := range map[string]struct {
		baseline *reports.Report
		findings int
	}{
		"both":             {known("sim", stale, refused), 0},
		"one":              {known("sim", stale), 1},
		"another protocol": {known("sim", stale, violation(timeline.Availability, timeline.UDP, "refused")), 1},
		"another outcome":  {known("sim", stale, violation(timeline.Availability, timeline.TCP, "lost")), 1},
		"any outcome":      {known("sim", stale, violation(timeline.Availability, timeline.TCP, "")), 0},
		"no protocol":      {known("sim", reports.Violation{Promise: timeline.Convergence}), 2},
		"another tier":     {known("netns", stale, refused), 2},
		"an exploration":   {run(t, &pretence{}, explore.Options{}).Report, 0},
	} {
		outcome := run(t, &pretence{}, explore.Options{Baseline: c.baseline})
		if status := outcome.Report.ExitCode(outcome.Baseline); len(outcome.Findings) != c.findings || status != min(c.findings, 1) {
			t.Errorf("%s: found %v, with the status %d", name, symptoms(outcome), status)
		}
	}
}

func TestShardsShareOutTheSeeds(t *testing.T) {
	var names []string
	for _, shard := range []string{"1/3", "2/3", "3/3"} {
		for _, r := range run(t, &pretence{}, explore.Options{Shard: shard}).Report.Results {
			names = append(names, r.Scenario)
		}
	}
	slices.Sort(names)
	if len(names) != 60 || len(slices.Compact(names)) != 60 {
		t.Errorf("the shards ran %v", names)
	}
}

func TestStoppingEarly(t *testing.T) {
	if report := run(t, &pretence{}, explore.Options{StopAfter: 1}).Report; len(report.Results) >= 60 || report.Run.Partial || report.ExitCode(nil) != 1 {
		t.Errorf("after one failure: %d results, partial %t", len(report.Results), report.Run.Partial)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	outcome, err := explore.Run(ctx, &pretence{ran: interrupt}, explore.Options{Seeds: explore.Seeds{First: 1, Last: 60}, ShrinkRuns: 300})
	if err != nil || !outcome.Report.Run.Partial || outcome.Report.ExitCode(nil) == 0 {
		t.Errorf("an interrupted run gave %+v, %v", outcome, err)
	}
}

func TestSeeds(t *testing.T) {
	for text, want := range map[string]string{
		"17": "17..17", "1..200": "1..200", "": "such as", "1-5": "such as", "-1..5": "such as", "1..": "such as",
		"0..5": "start at 1", "5..4": "no lower", "1..18446744073709551615": "more than",
	} {
		var seeds explore.Seeds
		got := ""
		if err := seeds.Set(text); err != nil {
			got = err.Error()
		} else {
			got = seeds.String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
