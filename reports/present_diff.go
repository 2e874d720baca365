package reports

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/throughline/throughline/reports/internal/terminal"
	"github.com/throughline/throughline/reports/internal/view"
	"github.com/throughline/throughline/scenarios/timeline"
)

// WriteDiff writes changes for a terminal: regressions, fixes, known failures
// and the rest. The last line counts them, beginning with "N regressions".
func WriteDiff(w io.Writer, changes []Change, color bool) {
	lists := []terminal.List{
		{Title: "New failures", Status: view.Failed},
		{Title: "Known failures that have become worse", Status: view.Failed},
		{Title: "No longer passing", Status: view.Failed},
		{Title: "Fixed", Status: view.Passed},
		{Title: "Known failures", Status: view.Known},
		{Title: "Not judged", Status: view.Skipped},
	}
	places := map[ChangeKind]int{NewFailure: 0, WorseFailure: 1, LostPass: 2, Fix: 3, KnownFailure: 4, Unjudged: 5}
	title := changeNamer(changes)
	counts := map[ChangeKind]int{}
	regressions := 0
	for _, c := range changes {
		counts[c.Kind]++
		if c.Regression() {
			regressions++
		}
		if i, listed := places[c.Kind]; listed && c.subject() != nil {
			lists[i].Items = append(lists[i].Items, terminal.Item{Title: title(c), Details: c.details()})
		}
	}
	tally := fmt.Sprintf("%s, %d fixed, %s", view.Count(regressions, "regression"), counts[Fix], view.Count(counts[KnownFailure], "known failure"))
	for _, other := range []struct {
		kind ChangeKind
		text string
	}{{NewPass, "newly passing"}, {Unjudged, "not judged"}, {Deselected, "deselected"}, {Unchanged, "unchanged"}} {
		if n := counts[other.kind]; n > 0 {
			tally += fmt.Sprintf(", %d %s", n, other.text)
		}
	}
	status := view.Passed
	if regressions > 0 {
		status = view.Failed
	}
	terminal.Lists(w, lists, status, tally, color)
}

// changeNamer names a change's scenario, with its target and tier where the changes have several.
func changeNamer(changes []Change) func(Change) string {
	olds, news, tiers := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		if c.Old != nil {
			olds[c.Old.Target], tiers[c.Old.Tier] = true, true
		}
		if c.New != nil {
			news[c.New.Target], tiers[c.New.Tier] = true, true
		}
	}
	return func(c Change) string {
		r := c.subject()
		title := r.Scenario
		if (len(olds) > 1 || len(news) > 1) && r.Target != "" {
			title += " on " + r.Target
		}
		if len(tiers) > 1 {
			title += " (" + r.Tier + ")"
		}
		return title
	}
}

func (c Change) details() []string {
	v := presentResult(c, true)
	if c.Kind == KnownFailure {
		return append([]string{cmp.Or(strings.Join(v.Promises, ", "), "fails") + ": " + v.Reason}, v.Fixes...)
	}
	details := append([]string{v.Change, v.Reason}, v.Fixes...)
	for _, first := range v.Firsts() {
		if !first.Tolerated && slices.Contains(c.Promises, timeline.Promise(first.Promise)) {
			details = append(details, strings.TrimSuffix(first.Name()+": "+first.Message, ": "))
		}
	}
	return details
}

// Objections says, a line for each, why the report does not pass although no scenario may have regressed.
func (r *Report) Objections(baseline *Report) []string {
	v := r.present(baseline)
	if v.Status == view.Passed || len(v.Lost) == 0 && v.Status == view.Failed {
		return v.Warnings
	}
	return append(v.Warnings, v.Headline+".")
}
