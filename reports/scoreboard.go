package reports

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports/internal/page"
	"github.com/throughline/throughline/scenarios/timeline"
)

const scoreboardName = "scoreboard.html"

// Rule is one row of a scoreboard.
type Rule struct {
	ID, Text string
	// Source is where Kubernetes asks for it. It is empty for a stricter promise of Throughline's own.
	Source string
	// Role is the one that a target must have, or empty for any.
	Role timeline.Role
	// Tried reports whether a scenario of that role could have shown a breach. Nil means that all could.
	Tried func(Result) bool
}

// WriteScoreboard sets the report's targets against the rules, in the file scoreboard.html beside the report's page in dir.
// Baselines, by the target's name, give the causes of known failures. It returns one sentence about each target.
func (r *Report) WriteScoreboard(dir string, rules []Rule, baselines map[string]*Report) ([]string, error) {
	anchors := page.Anchors(r.present(nil))
	board := page.Scoreboard{Sections: []page.Section{{Title: kubernetesTitle}, {Title: throughlineTitle}}}
	for _, t := range r.Targets {
		board.Columns = append(board.Columns, r.column(t))
	}
	for _, rule := range rules {
		row := page.RuleRow{ID: rule.ID, Text: rule.Text, Source: rule.Source}
		for _, t := range r.Targets {
			row.Cells = append(row.Cells, r.cell(t, rule, anchors, baselines[t.Name]))
		}
		if slices.ContainsFunc(row.Cells, func(c page.Cell) bool { return c.Tried > 0 }) {
			section := &board.Sections[map[bool]int{true: 1}[rule.Source == ""]]
			section.Rows = append(section.Rows, row)
		}
	}
	var headlines []string
	for _, c := range board.Columns {
		headlines = append(headlines, c.Name+": "+c.Headline)
	}
	text, err := page.RenderScoreboard(board)
	if err != nil {
		return nil, err
	}
	return headlines, files.Write(filepath.Join(dir, scoreboardName), text)
}

func (r *Report) column(t Target) page.Column {
	c := page.Column{Name: t.Name}
	for _, b := range t.Builds {
		c.Versions, c.Settings = append(c.Versions, cmp.Or(b.Version, b.Name)), b.Settings
	}
	if t.With != nil {
		c.Beside = t.With.Name
	}
	var judged, required, stricter, unjudged int
	for _, result := range r.Results {
		switch {
		case result.Target != t.Name || !result.ran():
		case result.Verdict == Error:
			unjudged++
		case slices.ContainsFunc(result.Failures(), func(v Violation) bool { return v.Basis == history.Kubernetes }):
			judged, required = judged+1, required+1
		case result.Verdict == Fail:
			judged, stricter = judged+1, stricter+1
		default:
			judged++
		}
	}
	c.Headline = fmt.Sprintf("of %d scenarios, %d break a rule of Kubernetes and %d only one of Throughline", judged, required, stricter)
	if unjudged > 0 {
		c.Headline += fmt.Sprintf("; %d more could not be judged", unjudged)
	}
	return c
}

func (r *Report) cell(t Target, rule Rule, anchors []string, baseline *Report) (c page.Cell) {
	for i, result := range r.Results {
		at := slices.IndexFunc(result.Violations, func(v Violation) bool { return v.Rule == rule.ID && !v.Tolerated })
		switch {
		case result.Target != t.Name:
		case at >= 0:
			c.Tried++
			c.Faults = append(c.Faults, page.Fault{
				Scenario: result.Scenario, Link: pageName + "#" + anchors[i], Message: result.Violations[at].Message,
				Runs: result.Runs, FailedRuns: result.FailedRuns, Cause: cmp.Or(baseline.reasonFor(result.Scenario), knownCause(result.Violations[at])),
			})
		case (result.Verdict == Pass || result.Verdict == Fail) && rule.isTriedBy(result, t):
			c.Tried++
		}
	}
	return c
}

// isTriedBy is false where keeping the rule would be another target's merit, or no merit at all.
func (rule Rule) isTriedBy(result Result, t Target) bool {
	switch {
	case slices.ContainsFunc(result.Violations, func(v Violation) bool { return v.Vital }):
		return false
	case rule.Tried != nil && !rule.Tried(result):
		return false
	case rule.Role == timeline.ProxyRole:
		return t.With == nil
	}
	return rule.Role == "" || slices.Contains(result.Needs, timeline.Feature(rule.Role))
}

// reasonFor takes a nil baseline for an empty one.
func (r *Report) reasonFor(scenario string) string {
	for i := 0; r != nil && i < len(r.Results); i++ {
		if r.Results[i].Scenario == scenario && r.Results[i].Verdict == Fail {
			return r.Results[i].Reason
		}
	}
	return ""
}

func knownCause(v Violation) string {
	if fault, found := trackrecord.Find(v.Known); found {
		return fault.Sentence()
	}
	return ""
}
