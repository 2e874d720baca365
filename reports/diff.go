package reports

import (
	"cmp"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// ChangeKind tells how a result differs from its baseline.
type ChangeKind string

// The kinds of change. The first three are regressions.
const (
	// NewFailure fails, and the baseline does not say so.
	NewFailure ChangeKind = "new failure"
	// WorseFailure is a known failure with a violation that none of the baseline's excuses.
	WorseFailure ChangeKind = "worse failure"
	// LostPass passed, and is now missing, unsupported or in error.
	LostPass ChangeKind = "lost pass"

	// KnownFailure has only violations that those of the baseline excuse.
	KnownFailure ChangeKind = "known failure"
	// Fix failed, and now passes.
	Fix ChangeKind = "fix"
	// NewPass passes, and was absent, unsupported or in error.
	NewPass ChangeKind = "new pass"
	// Unjudged did not pass before, and is now missing, unsupported or in error.
	Unjudged ChangeKind = "unjudged"
	// Deselected is in the baseline, and the run's selection left it out.
	Deselected ChangeKind = "deselected"
	// Unchanged passes as before, or is unsupported or in error as before.
	Unchanged ChangeKind = "unchanged"
)

// Change is one scenario in a baseline and in a newer report.
type Change struct {
	Kind ChangeKind
	// Old is nil if the baseline lacks the scenario, and New if the newer report does.
	Old, New *Result
	// Promises are those that New breaks, and Old does not, or not in that way.
	Promises []timeline.Promise
}

// Regression reports whether the change should fail a build.
func (c Change) Regression() bool {
	return c.Kind == NewFailure || c.Kind == WorseFailure || c.Kind == LostPass
}

// subject is the result that names the change.
func (c Change) subject() *Result { return cmp.Or(c.New, c.Old) }

// Diff compares a report with its baseline. It returns a change for every
// result of either, sorted by scenario, tier and target.
//
// Results match by scenario and tier, and by target too if either report holds
// several. A baseline's result that names no target matches any.
func Diff(baseline, report *Report) []Change {
	byTarget := len(baseline.targetNames()) > 1 || len(report.targetNames()) > 1
	known := indexResults(baseline, byTarget)
	matched := map[*Result]bool{}
	var changes []Change
	for i := range report.Results {
		old := known.find(&report.Results[i])
		matched[old] = true
		changes = append(changes, baseline.acceptLoss(compare(old, &report.Results[i])))
	}
	selection := report.selection()
	present := indexResults(report, false)
	for i := range baseline.Results {
		switch old := &baseline.Results[i]; {
		case matched[old]:
		case old.Target == "" && present.find(old) != nil: // each target has an entry of its own
		case selection.leavesOut(old, byTarget):
			changes = append(changes, Change{Kind: Deselected, Old: old})
		default:
			changes = append(changes, compare(old, nil))
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return a.subject().identity().compare(b.subject().identity()) })
	return changes
}

// Compare judges one result against the baseline r, as [Diff] does for a run of
// one target. With a nil baseline, every failure is new.
func (r *Report) Compare(result Result) Change {
	if r == nil {
		return compare(nil, &result)
	}
	return r.acceptLoss(compare(indexResults(r, len(r.targetNames()) > 1).find(&result), &result))
}

func compare(old, now *Result) Change {
	c := Change{Old: old, New: now}
	var was, is Verdict
	if old != nil {
		was = old.Verdict
	}
	if now != nil {
		is = now.Verdict
	}
	switch {
	case is == Fail && was == Fail:
		c.Kind = KnownFailure
		for _, v := range c.unexcused() {
			if !slices.Contains(c.Promises, v.Promise) {
				c.Kind, c.Promises = WorseFailure, append(c.Promises, v.Promise)
			}
		}
	case is == Fail:
		c.Kind, c.Promises = NewFailure, now.broken()
	case is == was:
		c.Kind = Unchanged
	case is == Pass && was == Fail:
		c.Kind = Fix
	case is == Pass:
		c.Kind = NewPass
	case was == Pass:
		c.Kind = LostPass
	default:
		c.Kind = Unjudged
	}
	return c
}

// unexcused lists the new result's failures for which the old has no like.
func (c Change) unexcused() []Violation {
	return slices.DeleteFunc(c.New.Failures(), func(v Violation) bool {
		return slices.ContainsFunc(c.Old.Violations, func(old Violation) bool { return old.Excuses(v) })
	})
}

// resultIndex finds a report's results. One filed under no target matches any.
type resultIndex map[identity]*Result

func indexResults(r *Report, byTarget bool) resultIndex {
	index := make(resultIndex, len(r.Results))
	for i := range r.Results {
		id := r.Results[i].identity()
		if !byTarget {
			id.target = ""
		}
		index[id] = &r.Results[i]
	}
	return index
}

func (x resultIndex) find(r *Result) *Result {
	return cmp.Or(x[r.identity()], x[identity{scenario: r.Scenario, tier: r.Tier}])
}
