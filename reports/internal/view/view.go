// Package view is a report as people read it: judged against its baseline,
// grouped and put into words once, so that every rendering says the same.
//
// Its strings may come from users and targets. A renderer passes each through
// [Line] or [Lines], and escapes it for its own format.
package view

import (
	"fmt"
	"slices"
	"time"
)

// Marker is near the start of every rendering that is a file. Only a file that has it is ever replaced.
const Marker = "Written by Throughline, and replaced by its next run."

// Status is a verdict in the light of the baseline.
type Status string

// The statuses.
const (
	Passed  Status = "pass"
	Failed  Status = "fail"
	Known   Status = "known"
	Errored Status = "error"
	Skipped Status = "skipped"
	// Missing passed in the baseline, and has no result now.
	Missing Status = "missing"
)

// Report is a whole report.
type Report struct {
	// Status is Failed, Errored or Passed, as the exit status is, and Headline says why.
	Status   Status
	Headline string
	// Warnings say why the report is partial.
	Warnings []string
	// Lost lists the features that the new build lacks, and whose loss the baseline does not accept.
	Lost []string
	// Tally counts all the results, and each of the Standings a part of them.
	Tally     Tally
	Standings []Standing

	Started time.Time
	// Facts describe the run.
	Facts   []Fact
	Targets []Target
	// Columns name the pairs of target and tier that have results.
	Columns []string
	// Results are sorted by scenario.
	Results []Result
	// Unfinished and Deselected name scenarios that have no result.
	Unfinished, Deselected []string
	Figures                []Table
	// Review is nil, and Plots are empty, unless the report is of a review or of measurements.
	Review *Review
	Plots  []Plot
}

// Fact is a labelled value.
type Fact struct{ Label, Text string }

// Target is what was tested.
type Target struct {
	Name   string
	Builds []Build
	// Features is a list in words.
	Features string
}

// Build is one version of a target. Role is "from" or "to" if there are two, and "with" for the proxy beside it.
type Build struct {
	Role, Name, Version, Digest string
	Settings                    []string
}

// Standing counts one column's results, for what Kubernetes requires, for optional features, or for Throughline's own promises.
type Standing struct {
	Title  string
	Column string
	Tally  Tally
}

// Result is one scenario in one column.
type Result struct {
	Scenario string
	Column   string
	// Title is the scenario, with the column if there are several.
	Title       string
	Description string
	Status      Status
	Seconds     float64
	// Optional lists the features beyond Kubernetes' requirements that the scenario needs.
	Optional []string
	// Own means that it tests nothing that Kubernetes asks for.
	Own bool

	// Regression is set only against a baseline. Change says how the result differs from it.
	Regression bool
	Change     string
	// Fixes say what is mended since the baseline, or since the old build.
	Fixes []string
	// Reason says why the result is an error, was skipped, or is a known failure.
	Reason string
	// Promises are those broken, each once.
	Promises   []string
	Violations []Violation

	// Traffic counts the probes, and Repeats the runs, in words.
	Traffic, Repeats string
	Waivers, Notes   []string
	// Reports names the public bug reports that the scenario comes from.
	Reports []string
	// Files are slash-separated paths within the report's folder. History is one of them.
	Files   []string
	History string
	Repeat  string
}

// Violation is one promise broken during one step.
type Violation struct {
	Promise, Rule, Message string
	// Tolerated means that it fails nothing. Outage says how long it lasted, and Known names its fault in the track record.
	Tolerated     bool
	Outage, Known string
	Outages       []Outage
	// Stricter means that the rule is Throughline's own, and Vital that the component was not at work.
	Stricter, Vital bool
	// Origin says, in words, which part of a swap of builds brought it.
	Origin string
	// Facts give the flow, the packet and the step.
	Facts []Fact
	// Flow and Seconds place it on the timeline.
	Flow    string
	Seconds float64
}

// Outage is what one flow suffered, in seconds.
type Outage struct {
	Flow           string
	Start, Seconds float64
}

// Name is the promise, with the origin if there is one.
func (v *Violation) Name() string {
	if v.Tolerated {
		return v.Promise + " (tolerated)"
	}
	if v.Origin == "" {
		return v.Promise
	}
	return v.Promise + " (" + v.Origin + ")"
}

// Table sets the figures of one group of scenarios side by side.
type Table struct {
	Title string
	// Header and each row begin with Labels cells that are not numbers.
	Labels int
	Header []string
	Rows   [][]string
}

// Alarming reports whether the result needs someone's attention.
func (r *Result) Alarming() bool { return r.Regression || r.Status == Failed || r.Status == Errored }

// Tolerated returns the violations that fail nothing.
func (r *Result) Tolerated() []Violation {
	return slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool { return !v.Tolerated })
}

// Gaps says what was tolerated, or is empty.
func (r *Result) Gaps() []string {
	var texts []string
	for _, v := range r.Tolerated() {
		if text := v.Rule + ": " + v.Outage; !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// Keywords are what a search should find the result by.
func (r *Result) Keywords() []string {
	words := slices.Concat(r.Promises, r.Reports)
	for _, v := range r.Violations {
		words = append(words, v.Rule, v.Known)
	}
	if r.Status == Known {
		words = append(words, r.Reason)
	}
	return slices.Compact(slices.Sorted(slices.Values(words)))
}

// OnlyStricter reports whether the result is about nothing that Kubernetes promises.
func (r *Result) OnlyStricter() bool {
	return r.Own || len(r.Violations) > 0 && !slices.ContainsFunc(r.Violations, func(v Violation) bool { return !v.Tolerated && (!v.Stricter || v.Vital) })
}

// StatusBy is the status by Throughline's own rules alone, or by Kubernetes' alone. A target that is not at work passes neither.
func (r *Result) StatusBy(stricter bool) Status {
	switch {
	case len(r.Violations) == 0 || slices.ContainsFunc(r.Violations, func(v Violation) bool { return !v.Tolerated && v.Stricter == stricter }):
		return r.Status
	case slices.ContainsFunc(r.Violations, func(v Violation) bool { return v.Vital }):
		return Skipped
	}
	return Passed
}

// Firsts returns the first violation of each promise and origin.
func (r *Result) Firsts() []*Violation {
	var firsts []*Violation
	for i, v := range r.Violations {
		if !slices.ContainsFunc(firsts, func(f *Violation) bool {
			return f.Promise == v.Promise && f.Origin == v.Origin && f.Tolerated == v.Tolerated
		}) {
			firsts = append(firsts, &r.Violations[i])
		}
	}
	return firsts
}

// Where returns the results that keep accepts.
func (r *Report) Where(keep func(*Result) bool) []*Result {
	var results []*Result
	for i := range r.Results {
		if keep(&r.Results[i]) {
			results = append(results, &r.Results[i])
		}
	}
	return results
}

// Unrun says how many scenarios have no verdict, or is empty.
func (r *Report) Unrun() string {
	n := r.Tally[Skipped] + len(r.Unfinished) + len(r.Deselected)
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %s did not run", n, Count(len(r.Results)+len(r.Unfinished)+len(r.Deselected), "scenario"))
}

// Omission is one reason for which scenarios were not run.
type Omission struct {
	Why       string
	Scenarios []string
}

// NotRun groups by reason the scenarios that were skipped, not reached or deselected.
func (r *Report) NotRun() []Omission {
	var all []Omission
	index := map[string]int{}
	for _, result := range r.Where(func(r *Result) bool { return r.Status == Skipped }) {
		i, ok := index[result.Reason]
		if !ok {
			i, index[result.Reason] = len(all), len(all)
			all = append(all, Omission{Why: result.Reason})
		}
		all[i].Scenarios = append(all[i].Scenarios, result.Title)
	}
	if len(r.Unfinished) > 0 {
		all = append(all, Omission{"the run was interrupted", r.Unfinished})
	}
	if len(r.Deselected) > 0 {
		all = append(all, Omission{"not selected", r.Deselected})
	}
	return all
}
