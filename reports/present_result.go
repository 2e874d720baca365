package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports/internal/view"
	"github.com/throughline/throughline/scenarios/timeline"
)

// presentResult puts one result into words. Without a baseline, the change is one from nothing.
func presentResult(c Change, hasBaseline bool) view.Result {
	r := c.subject()
	v := view.Result{Scenario: r.Scenario, Title: r.Scenario, Description: r.Description, Status: c.status(), Own: r.Basis == history.Throughline}
	for _, f := range r.Needs {
		if f.Optional() {
			v.Optional = append(v.Optional, string(f))
		}
	}
	if hasBaseline {
		v.Regression, v.Change, v.Fixes = c.Regression(), c.sentence(), c.fixes()
	}
	if c.New == nil {
		return v
	}
	v.Seconds, v.Reason, v.Reports, v.Repeat = r.Seconds, r.Reason, r.Reports, r.Repeat
	v.Files, v.History = r.Files.paths(), r.Files.History
	v.Promises, v.Notes = asStrings(r.broken()), slices.Clone(r.Notes)
	switch v.Status {
	case view.Known:
		v.Reason = cmp.Or(c.Old.Reason, "the baseline gives no reason")
	case view.Skipped:
		v.Reason = cmp.Or(r.Reason, "unsupported")
	default:
	}
	for _, violation := range r.Violations {
		v.Violations = append(v.Violations, violation.present())
	}
	// What fails the scenario comes first.
	slices.SortStableFunc(v.Violations, func(a, b view.Violation) int { return cmp.Compare(fmt.Sprint(a.Tolerated), fmt.Sprint(b.Tolerated)) })
	if len(r.Fixed) > 0 {
		v.Fixes = append(v.Fixes, "the new build keeps "+promiseList(r.Fixed)+", which the old build breaks")
	}
	if r.Probes.Sent > 0 {
		v.Traffic = fmt.Sprintf("%s sent, %d answered", view.Count(r.Probes.Sent, "probe"), r.Probes.Answered)
	}
	for _, u := range r.Components {
		v.Traffic += fmt.Sprintf("; %s took %.2f s of CPU and up to %d MiB", u.Name, u.CPUSeconds, u.PeakMemoryBytes>>20)
	}
	v.Traffic = strings.TrimPrefix(v.Traffic, "; ")
	if r.Runs > 1 {
		v.Repeats = fmt.Sprintf("%d of %d runs failed", r.FailedRuns, r.Runs)
	}
	for _, w := range r.Waivers {
		v.Waivers = append(v.Waivers, w.sentence())
	}
	if len(r.Unserved) > 0 {
		v.Notes = append(v.Notes, "the testbed's API could not serve "+view.Some(r.Unserved, 5))
	}
	return v
}

func (c Change) status() view.Status {
	switch {
	case c.New == nil:
		return view.Missing
	case c.Kind == KnownFailure:
		return view.Known
	case c.New.Verdict == Pass:
		return view.Passed
	case c.New.Verdict == Fail:
		return view.Failed
	case c.New.Verdict == Unsupported:
		return view.Skipped
	}
	return view.Errored
}

// sentence says how a result that is not a pass or a known failure differs from the baseline.
func (c Change) sentence() string {
	switch {
	case c.Kind == WorseFailure && slices.ContainsFunc(c.New.Violations, Violation.notAtWork) && slices.Contains(c.Old.broken(), c.Promises[0]):
		return "a known failure, but now the target is not at work"
	case c.Kind == WorseFailure && len(c.Old.Violations) == 0:
		return "a known failure that names no promise, and now breaks " + promiseList(c.Promises)
	case c.Kind == WorseFailure && slices.Contains(c.Old.broken(), c.Promises[0]):
		v := c.unexcused()[0]
		if slices.ContainsFunc(c.Old.Violations, func(old Violation) bool { return old.sameKind(v) }) {
			return fmt.Sprintf("known to break %s, but now far more: %s; the outage lasted %s", v.Promise, v.extent(), outageText(v.OutageSeconds, v.Recovered))
		}
		return fmt.Sprintf("known to break %s, but by another rule, protocol or outcome than now: %s", v.Promise, v.kind())
	case c.Kind == WorseFailure:
		return fmt.Sprintf("known to break %s, and now also breaks %s", promiseList(c.Old.broken()), promiseList(c.Promises))
	case c.Kind == NewFailure && c.Old == nil:
		return "a new failure, which the baseline does not list"
	case c.Kind == NewFailure:
		return "a new failure: it " + pastTense(c.Old.Verdict) + " before"
	case c.Kind != LostPass && c.Kind != Unjudged || c.Old == nil:
		return ""
	}
	now := "missing"
	if c.New != nil {
		now = strings.TrimPrefix(pastTense(c.New.Verdict), "was ")
	}
	return "it " + pastTense(c.Old.Verdict) + " before, and is now " + now
}

func pastTense(v Verdict) string {
	switch v {
	case Pass:
		return "passed"
	case Fail:
		return "failed"
	case Unsupported:
		return "was unsupported"
	default:
		return "was in error"
	}
}

// fixes says which of the baseline's broken promises now hold.
func (c Change) fixes() []string {
	if c.Kind != Fix && c.Kind != KnownFailure && c.Kind != WorseFailure {
		return nil
	}
	still := c.New.broken()
	kept := slices.DeleteFunc(c.Old.broken(), func(p timeline.Promise) bool { return slices.Contains(still, p) })
	switch {
	case len(kept) > 0:
		return []string{"now keeps " + promiseList(kept) + ", which it breaks in the baseline"}
	case c.Kind == Fix:
		return []string{"now passes, but fails in the baseline"}
	}
	return nil
}

var bases = map[history.Basis]string{
	history.Kubernetes:  ", which Kubernetes requires",
	history.Throughline: ", a stricter promise than Kubernetes makes",
}

var origins = map[Origin]string{
	OriginUpgrade:  "brought by the upgrade",
	OriginRollback: "brought by the rollback",
	OriginExisting: "already there on the old build",

	OriginAfterwards: "new in the new build",
}

func (v Violation) present() view.Violation {
	shown := view.Violation{
		Promise: string(v.Promise), Message: v.Message, Flow: v.Flow, Seconds: v.Seconds,
		Rule: v.Rule, Tolerated: v.Tolerated, Stricter: v.Basis == history.Throughline, Vital: v.Vital, Origin: cmp.Or(origins[v.Origin], string(v.Origin)),
	}
	add := func(label, text string) { shown.Facts = append(shown.Facts, view.Fact{Label: label, Text: text}) }
	if v.Rule != "" {
		add("rule", v.Rule+bases[v.Basis])
	}
	if v.Component != "" {
		add("blames", v.Component)
	}
	if v.Flow != "" {
		add("flow", v.Flow)
	}
	if p := v.Packet; p != nil {
		text := fmt.Sprintf("#%d at %.3fs, %s %s → %s, %s", p.Seq, v.Seconds, p.Protocol, p.From, p.To, p.Outcome)
		if p.Reached != "" {
			text += ", reached " + p.Reached
		}
		add("packet", text)
	}
	if v.Step != nil {
		add("after", v.Step.sentence())
	}
	if v.Count > 1 {
		add("extent", v.extent()+" during this step")
	}
	if v.OutageSeconds > 0 {
		shown.Outage = outageText(v.OutageSeconds, v.Recovered)
		add("outage", shown.Outage)
	}
	if v.Affected != nil {
		for _, o := range v.Affected.Flows {
			shown.Outages = append(shown.Outages, view.Outage{Flow: o.Flow, Start: o.StartSeconds, Seconds: o.Seconds})
		}
	}
	if fault, found := trackrecord.Find(v.Known); found {
		shown.Known = fault.ID
		add("known", fault.Sentence())
	}
	return shown
}

func (v Violation) extent() string {
	return view.Count(v.Count, "probe") + " of " + view.Count(max(v.Flows, 1), "flow")
}

func (v Violation) kind() string {
	text := cmp.Or(v.Rule, string(v.Promise))
	if v.Packet != nil {
		text += fmt.Sprintf(" (%s, %s)", v.Packet.Protocol, v.Packet.Outcome)
	}
	return text
}

func outageText(seconds float64, recovered bool) string {
	if recovered {
		return view.Seconds(seconds) + ", then it recovered"
	}
	return "at least " + view.Seconds(seconds) + ", and it did not recover by itself"
}

func (s Step) sentence() string {
	text := fmt.Sprintf("step %d, %s", s.Index, s.Text)
	if s.Source != "" {
		text += " (" + s.Source + ")"
	}
	return text
}

func (w Waiver) sentence() string {
	why := "the scenario itself does the damage"
	if w.Unless != "" {
		why = "the target lacks " + string(w.Unless)
	}
	return fmt.Sprintf("%s for %s, as %s: %s", cmp.Or(string(w.Promise), "waived"), view.Count(w.Count, "probe"), why, w.Step.sentence())
}

func promiseList(promises []timeline.Promise) string { return strings.Join(asStrings(promises), ", ") }
