package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestTheReadmeHasTheTable(t *testing.T) {
	table := heading
	for _, r := range slices.Concat(kubeProxyRows(), ciliumRows()) {
		table += r.String()
	}
	if readme, err := os.ReadFile("../../README.md"); err != nil || !strings.Contains(string(readme), table+"\n") {
		t.Errorf("the README lacks this table (%v):\n%s", err, table)
	}
}

func TestAWrongVerdictIsNoticed(t *testing.T) {
	broken := func(promise timeline.Promise, failedRuns int) reports.Result {
		return reports.Result{Verdict: reports.Fail, Violations: []reports.Violation{{Promise: promise}}, Runs: 10, FailedRuns: failedRuns}
	}
	for _, c := range []struct {
		result reports.Result
		want   reports.Verdict
		right  bool
	}{
		{broken(timeline.Continuity, 10), reports.Fail, true},
		{broken(timeline.Continuity, 9), reports.Fail, false},
		{broken(timeline.Source, 10), reports.Fail, false},
		{broken(timeline.Continuity, 1), reports.Pass, false},
		{reports.Result{Verdict: reports.Pass}, reports.Pass, true},
		{reports.Result{Verdict: reports.Pass}, reports.Fail, false},
		{reports.Result{Verdict: reports.Unsupported}, reports.Pass, false},
	} {
		if err := (row{promise: timeline.Continuity}).verify(&reports.Report{Results: []reports.Result{c.result}}, c.want); (err == nil) != c.right {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
