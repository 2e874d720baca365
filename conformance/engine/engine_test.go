package engine

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func breaksAt(steps ...int) reports.Result {
	result := reports.Result{Verdict: reports.Pass}
	for _, step := range steps {
		result.Verdict = reports.Fail
		result.Violations = append(result.Violations, reports.Violation{Promise: timeline.Continuity, Step: &reports.Step{Index: step}})
	}
	return result
}

func TestOrigins(t *testing.T) {
	swap := func(build string) timeline.Step {
		return timeline.Step{Do: []timeline.Action{{Start: &timeline.Start{Build: build}}}}
	}
	rollout, plain := &timeline.Timeline{Steps: []timeline.Step{{}, swap(timeline.To), {}, swap(timeline.From)}}, &timeline.Timeline{}
	for _, c := range []struct {
		line         *timeline.Timeline
		run, control reports.Result
		want         string
	}{
		{rollout, breaksAt(1), breaksAt(), "existing"},
		{rollout, breaksAt(2, 4), breaksAt(), "upgrade rollback"},
		{rollout, breaksAt(2, 3, 4), breaksAt(), "upgrade upgrade upgrade"},
		{rollout, breaksAt(2, 4), breaksAt(4), "upgrade existing"},
		{rollout, breaksAt(), breaksAt(2), "fixes continuity"},
		{plain, breaksAt(1), breaksAt(), "upgrade"},
		{plain, breaksAt(1), breaksAt(2), "existing"},
	} {
		attribute(&c.run, c.line, c.control)
		var got []string
		for _, v := range c.run.Violations {
			got = append(got, string(v.Origin))
		}
		for _, promise := range c.run.Fixed {
			got = append(got, "fixes "+string(promise))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// released is a history of the first format, in which TCP reaches a UDP backend. It must always be judged so.
const released = "testdata/history-1.json.gz"

func TestRecheckJudgesAgainAndKeepsWhatItCannotRun(t *testing.T) {
	h, err := history.Load(released)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := files.WriteJSON(filepath.Join(dir, "history.json"), h); err != nil {
		t.Fatal(err)
	}
	own := scenarios.Check{Name: "mine", Judge: func(*history.History) []history.Violation {
		return []history.Violation{{Promise: timeline.Economy, Message: "too much"}}
	}}
	first := judge(reports.Result{Scenario: "a/b", Files: reports.Files{History: "history.json"}}, h, []scenarios.Check{own}, 0)
	doctored := first
	doctored.Violations = slices.DeleteFunc(slices.Clone(first.Violations), func(v reports.Violation) bool { return v.Promise == timeline.Separation })
	report := &reports.Report{Results: []reports.Result{doctored}}
	notRun, err := Recheck(report, dir, nil)
	if err != nil || len(notRun) != 1 || !strings.Contains(notRun[0], `"mine"`) {
		t.Fatalf("got %q and %v", notRun, err)
	}
	var broken []timeline.Promise
	for _, v := range report.Results[0].Violations {
		broken = append(broken, v.Promise)
	}
	if !slices.Equal(broken, []timeline.Promise{timeline.Separation, timeline.Economy}) {
		t.Errorf("the recheck finds %v", broken)
	}
}

func TestACheckThatPanicsGivesAnError(t *testing.T) {
	check := scenarios.Check{Name: "mine", Judge: func(h *history.History) []history.Violation { return []history.Violation{{Flow: h.Flows[9].Name}} }}
	result := judge(reports.Result{}, &history.History{Steps: make([]history.Step, 1)}, []scenarios.Check{check}, 0)
	if result.Verdict != reports.Error || !strings.Contains(result.Reason, `"mine" panicked`) {
		t.Errorf("got %+v", result)
	}
}
