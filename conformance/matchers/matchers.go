// Package matchers has Gomega matchers for a [reports.Result].
package matchers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/gomega/types"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Pass matches a scenario that ran and kept every promise.
func Pass() types.GomegaMatcher { return HaveVerdict(reports.Pass) }

// HaveVerdict matches a result with the given verdict.
func HaveVerdict(verdict reports.Verdict) types.GomegaMatcher {
	return matcher{"have the verdict " + string(verdict), func(r reports.Result) bool { return r.Verdict == verdict }}
}

// Break matches a result that breaks the promise, whatever else it breaks.
func Break(promise timeline.Promise) types.GomegaMatcher {
	return matcher{"break " + string(promise), func(r reports.Result) bool {
		return slices.ContainsFunc(r.Violations, func(v reports.Violation) bool { return v.Promise == promise })
	}}
}

// NotRegress matches a result that should not fail a build: it is no error, and
// no worse than the baseline's. With a nil baseline, no failure is known.
func NotRegress(baseline *reports.Report) types.GomegaMatcher {
	wanted := "keep every promise"
	if baseline != nil {
		wanted = "be no worse than its baseline"
	}
	return matcher{wanted, func(r reports.Result) bool { return r.Verdict != reports.Error && !baseline.Compare(r).Regression() }}
}

type matcher struct {
	wanted string
	holds  func(reports.Result) bool
}

func resultOf(actual any) (reports.Result, error) {
	if pointer, ok := actual.(*reports.Result); ok && pointer != nil {
		return *pointer, nil
	}
	result, ok := actual.(reports.Result)
	if !ok {
		return result, fmt.Errorf("this matcher needs a reports.Result, not %T", actual)
	}
	return result, nil
}

func (m matcher) Match(actual any) (bool, error) {
	result, err := resultOf(actual)
	return err == nil && m.holds(result), err
}

func (m matcher) FailureMessage(actual any) string        { return m.message(actual, "to") }
func (m matcher) NegatedFailureMessage(actual any) string { return m.message(actual, "not to") }

func (m matcher) message(actual any, to string) string {
	r, err := resultOf(actual)
	if err != nil {
		return err.Error()
	}
	lines := []string{fmt.Sprintf("Expected %s on %s %s %s, but its verdict is %s", r.Scenario, r.Target, to, m.wanted, r.Verdict)}
	if r.Reason != "" {
		lines = append(lines, "  "+r.Reason)
	}
	for _, v := range r.Violations {
		lines = append(lines, fmt.Sprintf("  breaks %s: %s", v.Promise, v.Message))
		if p := v.Packet; p != nil {
			lines = append(lines, fmt.Sprintf("    flow %s, packet #%d from %s to %s", v.Flow, p.Seq, p.From, p.To))
		}
		if v.Step != nil {
			lines = append(lines, fmt.Sprintf("    after step %d, %s %s", v.Step.Index, v.Step.Text, v.Step.Source))
		}
	}
	return strings.Join(printable.Lines(strings.Join(lines, "\n")), "\n")
}
