package engine

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Tier names the tier on which cases run.
func (e *Engine) Tier() string { return e.options.tier() }

// Features lists those that the target's builds are held to.
func (e *Engine) Features() []timeline.Feature { return slices.Clone(e.plan.Features) }

// Rule is one that targets are held to.
type Rule struct {
	ID      string           `json:"id"`
	Promise timeline.Promise `json:"promise"`
	Basis   history.Basis    `json:"basis"`
	// Source is where Kubernetes says so.
	Source string `json:"source"`
	Text   string `json:"text"`
	// Blames is empty for a rule of every component.
	Blames timeline.Role `json:"blames,omitempty"`
}

// Rules lists them all, subject by subject.
func Rules() (all []Rule) {
	for _, r := range checks.Rules() {
		all = append(all, Rule{r.ID, r.Promise, r.Basis(), r.Source, r.Text, r.Blames})
	}
	return all
}

// LoadBaseline refuses an entry that can match nothing. If the run's cases are the whole catalog, that includes
// one written by hand whose scenario is not among them. The path may be empty, for no baseline.
func LoadBaseline(path string, catalog []Case) (*reports.Report, error) {
	if path == "" {
		return nil, nil
	}
	baseline, err := reports.LoadBaseline(path)
	if err != nil || baseline.Run != nil {
		return baseline, err
	}
	for i, result := range baseline.Results {
		mistake := func(format string, args ...any) error {
			return fmt.Errorf("%s: results[%d] (scenario %.80q) can match nothing: %s", path, i, result.Scenario, fmt.Sprintf(format, args...))
		}
		if catalog != nil && !slices.ContainsFunc(catalog, func(c Case) bool { return c.Name == result.Scenario }) {
			return nil, mistake("the catalog has no such scenario; throughline list shows their names")
		}
		for _, v := range result.Violations {
			if v.Rule != "" && !slices.ContainsFunc(Rules(), func(r Rule) bool { return r.ID == v.Rule }) {
				return nil, mistake("there is no rule %.80q; throughline list --rules shows them", v.Rule)
			}
		}
	}
	return baseline, nil
}
