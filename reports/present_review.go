package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports/internal/view"
)

// presentReview lets the review's answers decide the headline.
func (r *Report) presentReview(v *view.Report) {
	review := r.Review
	shown := &view.Review{Scope: review.scope(), Answers: []view.Answer{
		review.Upgrade.present("The upgrade"), review.Rollback.present("The rollback"), review.Afterwards.present("The new build, afterwards"),
	}}
	where := func(keep func(Cause) bool) []Cause {
		return slices.DeleteFunc(slices.Clone(review.Causes), func(c Cause) bool { return !keep(c) })
	}
	blocking := where(Cause.Blocks)
	for _, s := range []view.Findings{
		{Title: "What makes it unsafe", Status: view.Failed, Items: presentCauses(blocking, true)},
		{Title: "Other plans", Status: view.Skipped, Items: review.presentPlans()},
		{Title: "Tolerated", Status: view.Known, Items: presentCauses(where(func(c Cause) bool { return c.Tolerated && c.Origin != OriginExisting }), true)},
		{Title: "What is lost", Status: view.Known, Items: sentences(review.Changes)},
		{Title: "What is fixed", Status: view.Passed, Items: presentCauses(review.Fixed, false)},
		{Title: "New, but hits none of the Services", Status: view.Skipped, Items: presentCauses(where(func(c Cause) bool { return c.Harmless && !c.Tolerated && c.Origin != OriginExisting }), false)},
		{Title: "Already there on the old build", Status: view.Skipped, Items: presentCauses(where(func(c Cause) bool { return c.Origin == OriginExisting }), false)},
		{Title: "Not tested", Status: view.Skipped, Items: sentences(review.Notes)},
	} {
		if len(s.Items) > 0 {
			shown.Sections = append(shown.Sections, s)
		}
	}
	v.Review = shown
	v.Lost = slices.DeleteFunc(v.Lost, func(f string) bool {
		return !slices.ContainsFunc(blocking, func(c Cause) bool { return string(c.Feature) == f })
	})
	v.Status = [...]view.Status{view.Passed, view.Failed, view.Errored}[review.exitCode()]
	v.Headline = [...]string{"This upgrade is safe", "This upgrade is not safe", "The review could not be finished"}[review.exitCode()]
}

func (r *Review) scope() string {
	if r.Services == 0 {
		return "No manifests were given, so typical Services stood in for the cluster's."
	}
	return fmt.Sprintf("%s of %s were read. One of each shape was probed, with %d loaded.", view.Count(r.Services, "Service"), view.Count(r.Shapes, "shape"), r.Loaded)
}

func (a Answer) present(question string) view.Answer {
	switch {
	case a.Safe:
		return view.Answer{Question: question, Text: "safe", Status: view.Passed}
	case a.Unknown:
		return view.Answer{Question: question, Text: "not known", Status: view.Errored}
	}
	return view.Answer{Question: question, Text: "not safe", Status: view.Failed}
}

func sentences(texts []string) (items []view.Finding) {
	for _, text := range texts {
		items = append(items, view.Finding{Text: text})
	}
	return items
}

func (r *Review) presentPlans() (items []view.Finding) {
	for _, p := range r.Plans {
		text := fmt.Sprintf("%s: the upgrade is %s, and the rollback is %s.", p.Name, p.Upgrade.present("").Text, p.Rollback.present("").Text)
		if p.Upgrade.Safe && p.Rollback.Safe {
			text = p.Name + ": this plan passes, and so does its rollback."
		}
		items = append(items, view.Finding{Text: strings.TrimSpace(text + " " + p.Reason), Scenarios: p.Scenarios})
	}
	return items
}

var occasions = map[Origin]string{OriginUpgrade: "during the upgrade", OriginRollback: "during the rollback", OriginAfterwards: "on the new build"}

// presentCauses tells a fault once, whatever its origins.
func presentCauses(causes []Cause, inFull bool) (items []view.Finding) {
	for len(causes) > 0 {
		whole := causes[0]
		var when []string
		causes = slices.DeleteFunc(slices.Clone(causes), func(c Cause) bool {
			if c.Symptom != whole.Symptom {
				return false
			}
			text := occasions[c.Origin]
			if c.OutageSeconds > 0 && c.Feature == "" {
				text += ": " + outageText(c.OutageSeconds, c.Recovered)
			}
			when, whole.AtAnyRestart = append(when, text), whole.AtAnyRestart && c.AtAnyRestart
			whole.Services, whole.Scenarios = sortedSet(slices.Concat(whole.Services, c.Services)), sortedSet(slices.Concat(whole.Scenarios, c.Scenarios))
			return true
		})
		items = append(items, whole.present(when, inFull))
	}
	return items
}

func (c Cause) present(when []string, inFull bool) view.Finding {
	fault, known := trackrecord.Find(c.Known)
	f := view.Finding{Text: c.Symptom, Scenarios: c.Scenarios, Report: fault.Report(), URL: trackrecord.URL(fault.Report())}
	if !inFull {
		return f
	}
	add := func(label, text string) { f.Facts = append(f.Facts, view.Fact{Label: label, Text: text}) }
	for _, text := range when {
		if c.OutageSeconds > 0 && c.Feature == "" {
			add("outage", text)
		}
	}
	if c.AtAnyRestart {
		add("note", "any restart of the old build does this too")
	}
	if len(c.Services) > 0 {
		add("hits", view.Count(len(c.Services), "Service")+": "+view.Some(c.Services, 6))
	}
	if c.Rule != "" {
		add("rule", c.Rule+bases[cmp.Or(c.Basis, history.Throughline)])
	}
	if known {
		add("known", fault.History())
	}
	if len(c.Scenarios) > 0 {
		add("shown by", view.Some(c.Scenarios, 2))
	}
	return f
}
