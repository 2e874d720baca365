package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/catalog"
)

func TestEveryFaultNamesRealRulesAndAScenario(t *testing.T) {
	ids := map[string]bool{}
	for _, f := range trackrecord.All() {
		if ids[f.ID] || f.Report() == "" && f.Cause == "" || f.Report() != "" && trackrecord.URL(f.ID) == "" || f.Fails == "" || f.Passes == "" {
			t.Errorf("%s needs a name of its own, a report or a cause, and both sides", f.ID)
		}
		if ids[f.ID] = true; !slices.ContainsFunc(catalog.All(), func(s *scenarios.Scenario) bool { return s.Name() == f.Scenario }) {
			t.Errorf("%s: there is no scenario %s", f.ID, f.Scenario)
		}
		for _, rule := range f.Rules {
			if !slices.ContainsFunc(engine.Rules(), func(r engine.Rule) bool { return r.ID == rule }) {
				t.Errorf("%s: there is no rule %s", f.ID, rule)
			}
		}
	}
	if readme, err := os.ReadFile("../../README.md"); err != nil || !strings.Contains(string(readme), fmt.Sprint(len(ids), " faults")) {
		t.Errorf("the README does not speak of %d faults (%v)", len(ids), err)
	}
}

func TestAWrongVerdictIsNoticed(t *testing.T) {
	broken := func(known string, failedRuns int) reports.Result {
		return reports.Result{Verdict: reports.Fail, Violations: []reports.Violation{{Known: known}}, Runs: 10, FailedRuns: failedRuns}
	}
	for _, c := range []struct {
		result reports.Result
		want   reports.Verdict
		right  bool
	}{
		{broken("this", 10), reports.Fail, true},
		{broken("this", 9), reports.Fail, false},
		{broken("another", 10), reports.Fail, false},
		{broken("this", 1), reports.Pass, false},
		{reports.Result{Verdict: reports.Pass}, reports.Pass, true},
		{reports.Result{Verdict: reports.Pass}, reports.Fail, false},
		{reports.Result{Verdict: reports.Unsupported}, reports.Pass, false},
	} {
		if err := verify(trackrecord.Fault{ID: "this"}, &reports.Report{Results: []reports.Result{c.result}}, c.want); (err == nil) != c.right {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
