package explore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Symptom is what failures of different timelines can have in common. The zero value stands for the verdict error.
type Symptom struct {
	Promise timeline.Promise
	// Protocol and Outcome are those of the first bad probe, if the failure was seen in traffic.
	Protocol timeline.Protocol
	Outcome  string
}

func (s Symptom) String() string {
	switch {
	case s.Promise == "":
		return "an error"
	case s.Protocol == "":
		return string(s.Promise)
	}
	return fmt.Sprintf("%s (%s, %s)", s.Promise, s.Protocol, s.Outcome)
}

func symptomOf(v reports.Violation) Symptom {
	if v.Packet == nil {
		return Symptom{Promise: v.Promise}
	}
	return Symptom{v.Promise, v.Packet.Protocol, v.Packet.Outcome}
}

// shownBy reports whether a result has the symptom. A baseline's violation that names no outcome has any.
func (s Symptom) shownBy(result reports.Result) bool {
	if s == (Symptom{}) {
		return result.Verdict == reports.Error
	}
	return slices.ContainsFunc(result.Violations, func(v reports.Violation) bool {
		shown := symptomOf(v)
		shown.Outcome = cmp.Or(shown.Outcome, s.Outcome)
		return shown == s
	})
}

// knowledge tells which failures a baseline knows. Its scenarios are seldom the
// explored ones, so a violation is known if one of them has its symptom.
type knowledge struct {
	baseline *reports.Report
	failures []reports.Result
	// byTarget means that the baseline holds several targets.
	byTarget bool
}

func newKnowledge(baseline *reports.Report) knowledge {
	k := knowledge{baseline: baseline}
	for _, r := range cmp.Or(baseline, &reports.Report{}).Results {
		k.byTarget = k.byTarget || r.Target != baseline.Results[0].Target
		if r.Verdict == reports.Fail {
			k.failures = append(k.failures, r)
		}
	}
	return k
}

// precedent returns the baseline's scenario that has a symptom of the result, or nothing.
func (k knowledge) precedent(result reports.Result, s Symptom) string {
	for _, old := range k.failures {
		if old.Tier == result.Tier && (!k.byTarget || old.Target == "" || old.Target == result.Target) && s.shownBy(old) {
			return old.Scenario
		}
	}
	return ""
}

// novelty returns the first symptom of the result that is not known, if there is one.
func (k knowledge) novelty(result reports.Result) (Symptom, bool) {
	if k.baseline.Compare(result).Kind == reports.KnownFailure {
		return Symptom{}, false
	}
	for _, v := range result.Violations {
		if s := symptomOf(v); k.precedent(result, s) == "" {
			return s, true
		}
	}
	return Symptom{}, result.Verdict == reports.Error
}

// like names a scenario of the baseline if the result is a failure of which all is known.
func (k knowledge) like(result reports.Result) string {
	if _, novel := k.novelty(result); novel || result.Verdict != reports.Fail {
		return ""
	}
	return cmp.Or(k.precedent(result, symptomOf(result.Violations[0])), result.Scenario)
}

// extended returns the baseline with the known failures among the results, by which a report can tell them from new ones.
func (k knowledge) extended(results []reports.Result) *reports.Report {
	if k.baseline == nil {
		return nil
	}
	extended := *k.baseline
	extended.Results = slices.Clone(extended.Results)
	for _, r := range results {
		like, change := k.like(r), k.baseline.Compare(r)
		if like == "" || change.Kind == reports.KnownFailure {
			continue
		}
		entry := reports.Result{Scenario: r.Scenario, Tier: r.Tier, Target: r.Target, Verdict: r.Verdict, Violations: r.Violations, Reason: "It has only symptoms that are known, as from " + like + "."}
		if !k.byTarget {
			entry.Target = k.baseline.Results[0].Target
		}
		if i := slices.IndexFunc(extended.Results, func(old reports.Result) bool {
			return old.Scenario == entry.Scenario && old.Tier == entry.Tier && old.Target == entry.Target
		}); i >= 0 {
			extended.Results[i] = entry
		} else {
			extended.Results = append(extended.Results, entry)
		}
	}
	return &extended
}
