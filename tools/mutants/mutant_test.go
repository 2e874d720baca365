package main

import (
	"go/format"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

const root = "../.."

func TestEveryMutantStillApplies(t *testing.T) {
	for i, m := range mutants {
		changed, err := m.apply(root)
		switch {
		case err != nil:
			t.Error(err)
		case len(changed) == 0 || m.imitates == "" || i > 0 && mutants[i-1].name == m.name:
			t.Errorf("%s needs a name of its own, an edit, and what it imitates", m.name)
		case !slices.Contains(timeline.Promises(), m.promise):
			t.Errorf("%s names the unknown promise %q", m.name, m.promise)
		case !slices.ContainsFunc(catalog.All(), func(s *scenarios.Scenario) bool { return s.Name() == m.scenario }):
			t.Errorf("%s names %s, which the catalog lacks", m.name, m.scenario)
		}
		for name, text := range changed {
			if !strings.HasPrefix(name, "datapath/") && !strings.HasPrefix(name, "controlplane/") {
				t.Errorf("%s edits %s, which is not software under test", m.name, name)
			}
			if path.Ext(name) == ".go" {
				_, err = format.Source([]byte(text))
			} else {
				_, err = bpfRecipes(filepath.Join(root, path.Dir(path.Dir(name))))
			}
			if err != nil {
				t.Errorf("%s: %s: %v", m.name, name, err)
			}
		}
	}
}

func TestAnEditMustMatchOnce(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.go"), []byte("one two two"), 0o600); err != nil {
		t.Fatal(err)
	}
	if changed, err := (mutant{edits: []edit{{"a.go", "one", "1"}, {"a.go", "1 two", "3"}}}).apply(dir); err != nil || changed["a.go"] != "3 two" {
		t.Errorf("two edits of one file gave %q, %v", changed, err)
	}
	for _, e := range []edit{{"a.go", "two", "2"}, {"a.go", "three", "3"}, {"b.go", "one", "1"}} {
		if _, err := (mutant{name: "stale", edits: []edit{e}}).apply(dir); err == nil || !strings.Contains(err.Error(), "stale") {
			t.Errorf("%v: got %v", e, err)
		}
	}
}

func TestOnlyTheNamedPromiseCatches(t *testing.T) {
	pass := reports.Result{Verdict: reports.Pass}
	breaks := func(p timeline.Promise) reports.Result {
		return reports.Result{Verdict: reports.Fail, Violations: []reports.Violation{{Promise: p}}}
	}
	for _, c := range []struct {
		original, mutated reports.Result
		caught            bool
	}{
		{pass, breaks(timeline.Continuity), true},
		{pass, breaks(timeline.Source), false},
		{pass, pass, false},
		{pass, reports.Result{Verdict: reports.Error}, false},
		{breaks(timeline.Continuity), breaks(timeline.Continuity), false},
		{reports.Result{Verdict: reports.Unsupported}, breaks(timeline.Continuity), false},
	} {
		if err := (mutant{promise: timeline.Continuity}).verify(c.original, c.mutated); (err == nil) != c.caught {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTheTallyDemandsAllAndThreeQuarters(t *testing.T) {
	caught, unfound, found := result{Caught: true}, result{Caught: true, Explored: 9}, result{Caught: true, Explored: 9, Seed: 3}
	for _, c := range []struct {
		results []result
		good    bool
	}{
		{[]result{caught, caught}, true},
		{[]result{caught, {}}, false},
		{[]result{found, found, found, unfound}, true},
		{[]result{found, found, unfound}, false},
	} {
		if _, err := tally(c.results); (err == nil) != c.good {
			t.Errorf("%+v: got %v", c.results, err)
		}
	}
}
