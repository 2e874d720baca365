// Package checks judges a history against the promises. It is pure: the same
// history always gets the same judgement, on any machine.
package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Judgement is all that the checks have to say of one history.
type Judgement struct {
	// Violations are in order of time, one for each flow, step and promise.
	Violations []history.Violation
	// Doubts are reasons why the lack of a violation proves nothing.
	Doubts []string
	// Waivers are those that excused something.
	Waivers        []Waiver
	Sent, Answered int
	Figures        []Figure
}

// Waiver counts the probes that one step's waivers excused from one promise.
type Waiver struct {
	Step    int
	Promise timeline.Promise
	Unless  timeline.Feature
	Count   int
}

type judging struct {
	Judgement
	h     *history.History
	model *expect.Model
	// reported finds the violation that counts further cases like it.
	reported map[kind]int
	// broken holds the "must" waivers whose damage was seen.
	broken map[*timeline.Waiver]bool
}

type kind struct {
	flow    string
	step    int
	promise timeline.Promise
}

// Judge applies every check.
func Judge(h *history.History) Judgement {
	j := &judging{h: h, model: expect.New(h), reported: map[kind]int{}, broken: map[*timeline.Waiver]bool{}}
	if err := j.model.Update(); err != nil {
		return Judgement{Doubts: []string{err.Error()}}
	}
	if h.Error != "" {
		j.doubt("%s", h.Error)
	}
	if len(h.Drops) > 0 {
		j.doubt("the testbed itself dropped packets: %s", strings.Join(h.Drops, "; "))
	}
	for i := range h.Flows {
		if f := &h.Flows[i]; !f.Canary {
			j.probes(f)
			j.deadlines(f)
			j.traffic(f)
		} else {
			j.canaryProbes(f)
		}
	}
	j.processes()
	j.canaries()
	j.inspections()
	j.cloud()
	j.gateways()
	j.policies()
	j.damage()
	j.completeness()
	slices.SortStableFunc(j.Violations, func(a, b history.Violation) int { return cmp.Compare(a.At, b.At) })
	return j.Judgement
}

func (j *judging) doubt(format string, args ...any) {
	j.Doubts = append(j.Doubts, fmt.Sprintf(format, args...))
}

func (j *judging) violate(promise timeline.Promise, at history.Time, format string, args ...any) {
	j.Violations = append(j.Violations, history.Violation{Promise: promise, At: at, Message: fmt.Sprintf(format, args...)})
}

// report records a finding about one probe, unless a waiver excuses it.
func (j *judging) report(f *history.Flow, seq int, finding expect.Finding) {
	p := &f.Probes[seq]
	if finding.Loss && len(j.h.Drops) > 0 || j.waived(f, p, finding.Promise) {
		return
	}
	k := kind{f.Name, j.h.StepAt(p.Sent), finding.Promise}
	i, seen := j.reported[k]
	if !seen {
		i, j.reported[k] = len(j.Violations), len(j.Violations)
		j.Violations = append(j.Violations, history.Violation{Promise: finding.Promise, Message: finding.Text, At: p.Sent, Flow: f.Name, Seq: seq})
	}
	j.Violations[i].Count++
}
