package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Judgement is all that the checks have to say of one history.
type Judgement struct {
	// Violations are in order of time, one for each flow, step and rule.
	Violations []history.Violation
	// Doubts are reasons why the lack of a violation proves nothing.
	Doubts []string
	// Waivers are those that excused something.
	Waivers        []Waiver
	Sent, Answered int
	Figures        []Figure
	// Notes say what happened that breaks no rule by itself.
	Notes []string
}

// Waiver counts the probes that one step's waivers excused from one promise.
type Waiver struct {
	Step    int
	Promise timeline.Promise
	Unless  timeline.Feature
	Count   int
}

// Figure is a measurement that is reported, and not judged.
type Figure struct {
	Name, Unit string
	Value      float64
}

// Judging is a judgement in the making.
type Judging struct {
	Judgement
	H *history.History
	// reported finds the violation that counts further cases like it.
	reported map[occasion]int
	// spells has each flow's bad probes, with an entry for each of its violations.
	spells map[*history.Flow][]spell
	// broken holds the "must" waivers whose damage was seen.
	broken map[*timeline.Waiver]bool
}

type occasion struct {
	flow string
	step int
	rule *Rule
}

// NewJudging has found nothing yet.
func NewJudging(h *history.History) *Judging {
	return &Judging{H: h, reported: map[occasion]int{}, spells: map[*history.Flow][]spell{}, broken: map[*timeline.Waiver]bool{}}
}

// Doubt records a reason why the lack of a violation proves nothing.
func (j *Judging) Doubt(format string, args ...any) {
	j.Doubts = append(j.Doubts, fmt.Sprintf(format, args...))
}

// Measure records a figure.
func (j *Judging) Measure(name, unit string, value float64) {
	j.Figures = append(j.Figures, Figure{name, unit, value})
}

// Violate records a breach that is not about one probe.
func (j *Judging) Violate(rule *Rule, at history.Time, format string, args ...any) {
	j.Record(Finding{Rule: rule, Text: fmt.Sprintf(format, args...)}, "", at)
}

// Record blames the component that had the finding's role at that moment, on the host if it runs there. The result is valid until the next.
func (j *Judging) Record(finding Finding, host string, at history.Time) *history.Violation {
	blamed, _ := j.H.ComponentAt(cmp.Or(finding.Blames, finding.Rule.Blames), host, at)
	j.Violations = append(j.Violations, history.Violation{
		Promise: finding.Rule.Promise, Rule: finding.Rule.ID, Component: blamed.Name, At: at, Message: finding.Text,
	})
	return &j.Violations[len(j.Violations)-1]
}

// Report records a finding about one probe, unless a waiver excuses it.
func (j *Judging) Report(f *history.Flow, seq int, finding Finding) {
	p := &f.Probes[seq]
	if finding.Loss && len(j.H.Drops) > 0 || j.waived(f, p, finding.Rule.Promise) {
		return
	}
	k := occasion{f.Name, j.H.StepAt(p.Sent), finding.Rule}
	if _, seen := j.reported[k]; !seen {
		j.reported[k] = len(j.Violations)
		v := j.Record(finding, j.entry(f, p), p.Sent)
		v.Flow, v.Seq = f.Name, seq
		j.spells[f] = append(j.spells[f], spell{violations: []int{j.reported[k]}, first: seq, lasts: finding.Lasts})
	}
	j.Violations[j.reported[k]].Count++
	s := &j.spells[f][slices.IndexFunc(j.spells[f], func(s spell) bool { return s.violations[0] == j.reported[k] })]
	s.last, s.bad = max(s.last, seq), s.bad+1
}

// entry is the node at which the probe's address is served.
func (j *Judging) entry(f *history.Flow, p *history.Probe) string {
	for _, host := range j.H.Hosts {
		if host.Name == f.From {
			return cmp.Or(p.Entry, f.To.Node, host.Node)
		}
	}
	return ""
}

// FailedDuring reports whether the flow has a violation in the step.
func (j *Judging) FailedDuring(f *history.Flow, step int) bool {
	for k := range j.reported {
		if k.flow == f.Name && k.step == step {
			return true
		}
	}
	return false
}
