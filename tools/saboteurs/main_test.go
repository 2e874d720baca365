package main

import (
	"slices"
	"testing"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/catalog"
)

func TestEachFaultNamesRulesAndAQuickScenario(t *testing.T) {
	cases, err := engine.Cases(catalog.All())
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range faults() {
		if !slices.ContainsFunc(cases, func(c engine.Case) bool { return c.Name == s.scenario && slices.Contains(c.Labels(), "quick") }) {
			t.Errorf("%s: there is no quick scenario %s", s.name, s.scenario)
		}
		for _, id := range s.breaks {
			if !slices.ContainsFunc(engine.Rules(), func(r engine.Rule) bool { return r.ID == id }) {
				t.Errorf("%s: there is no rule %s", s.name, id)
			}
		}
	}
}

func TestOnlyTheNamedRuleCatchesAFault(t *testing.T) {
	breaking := func(ids ...string) *reports.Report {
		result := reports.Result{}
		for _, id := range ids {
			result.Violations = append(result.Violations, reports.Violation{Rule: id})
		}
		return &reports.Report{Results: []reports.Result{result}}
	}
	fault, variant := saboteur{breaks: rule("a")}, saboteur{}
	for i, c := range []struct {
		saboteur
		report *reports.Report
		right  bool
	}{{fault, breaking("b", "a"), true}, {fault, breaking("b"), false}, {fault, breaking(), false}, {variant, breaking(), true}, {variant, breaking("a"), false}} {
		if _, err := c.verify(c.report); (err == nil) != c.right {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
