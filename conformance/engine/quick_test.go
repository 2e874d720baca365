package engine

import (
	"slices"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/catalog"
)

func TestTheLabelQuickTriesEveryRuleThatTheCatalogDoes(t *testing.T) {
	var all, quick []reports.Result
	for _, scenario := range catalog.All() {
		line, err := scenario.Timeline()
		if err != nil {
			t.Fatal(err)
		}
		result := reports.Result{Scenario: line.Name, Needs: line.Needs()}
		if all = append(all, result); slices.Contains(line.Labels, "quick") {
			quick = append(quick, result)
		}
	}
	for rule, tried := range trials {
		if slices.ContainsFunc(all, tried) && !slices.ContainsFunc(quick, tried) {
			t.Errorf("no quick scenario can break the rules %s*", rule)
		}
	}
}
