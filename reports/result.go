package reports

import (
	"cmp"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// identity is what no two results of one report share.
type identity struct{ scenario, tier, target string }

func (r *Result) identity() identity { return identity{r.Scenario, r.Tier, r.Target} }

func (a identity) compare(b identity) int {
	return cmp.Or(cmp.Compare(a.scenario, b.scenario), cmp.Compare(a.tier, b.tier), cmp.Compare(a.target, b.target))
}

// broken lists the promises that the result breaks, each once, in order of first breach.
func (r *Result) broken() []timeline.Promise {
	var promises []timeline.Promise
	for _, v := range r.Failures() {
		if !slices.Contains(promises, v.Promise) {
			promises = append(promises, v.Promise)
		}
	}
	return promises
}

// ran reports whether the scenario was tried.
func (r Result) ran() bool { return r.Verdict != Unsupported }

// paths lists every file, the evidence first.
func (f Files) paths() []string {
	all := slices.Concat(f.Evidence, []string{f.History, f.Timeline})
	return slices.DeleteFunc(all, func(path string) bool { return path == "" })
}

// distinct lists, sorted, the values that one field of the results takes.
func (r *Report) distinct(field func(*Result) string) []string {
	values := make([]string, len(r.Results))
	for i := range r.Results {
		values[i] = field(&r.Results[i])
	}
	return sortedSet(values)
}

func (r *Report) targetNames() []string {
	return r.distinct(func(r *Result) string { return r.Target })
}

func (r *Report) tiers() []string { return r.distinct(func(r *Result) string { return r.Tier }) }

func (r *Report) partial() bool { return r.Run != nil && r.Run.Partial }

// normalize gives the report its one stored form, so that two can be compared as text.
func (r *Report) normalize() {
	r.Schema, r.Generator = Schema, generator
	if r.Results == nil {
		r.Results = []Result{}
	}
	slices.SortStableFunc(r.Results, func(a, b Result) int { return a.identity().compare(b.identity()) })
	for i := range r.Results {
		result := &r.Results[i]
		if result.Violations == nil {
			result.Violations = []Violation{}
		}
		slices.SortStableFunc(result.Violations, func(a, b Violation) int { return cmp.Compare(a.Seconds, b.Seconds) })
	}
	slices.SortStableFunc(r.Targets, func(a, b Target) int { return cmp.Compare(a.Name, b.Name) })
	r.LostFeatures = slices.Compact(slices.Sorted(slices.Values(r.LostFeatures)))
	r.Deselected = sortedSet(r.Deselected)
	if r.Run != nil {
		r.Run.Unfinished = sortedSet(r.Run.Unfinished)
	}
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
