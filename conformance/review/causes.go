package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/manifests"
	"github.com/throughline/throughline/scenarios/timeline"
)

// conclude takes the results of the Services and the catalog, of which an interrupted run has only some.
func (r *Review) conclude(results []reports.Result) *reports.Review {
	slices.SortStableFunc(results, func(a, b reports.Result) int { return cmp.Compare(a.Scenario, b.Scenario) })
	review := &reports.Review{Causes: r.causesOf(results), Shapes: r.survey.Shapes, Loaded: r.loaded, Changes: slices.Clone(r.subject.Untuned), Notes: r.untested()}
	if !r.typical {
		review.Services = r.survey.Services
	}
	for _, f := range r.subject.Lost {
		lost := reports.Cause{Origin: reports.OriginAfterwards, Scenarios: []string{}, Feature: f, Symptom: lossOf(f)}
		if r.hit(&lost, r.survey.Meeting(manifests.Demand{Features: []timeline.Feature{f}})); r.misses(f) {
			review.Causes = merged(review.Causes, lost)
		} else {
			review.Changes = append(review.Changes, lost.Symptom)
		}
	}
	for _, result := range results {
		for _, v := range result.Mended[:min(len(result.Mended), 1)] {
			review.Fixed = merged(review.Fixed, r.causeOf(result, v, v, reports.OriginExisting))
		}
	}
	review.Fixed = slices.DeleteFunc(review.Fixed, func(fixed reports.Cause) bool {
		fault, known := trackrecord.Find(fixed.Known) // one pass does not prove that a recorded fault has gone
		return known && fault.Affects(r.subject.To) ||
			slices.ContainsFunc(review.Causes, func(c reports.Cause) bool { return c.Symptom == fixed.Symptom && c.Origin != reports.OriginRollback })
	})
	review.Causes = withoutWorsened(review.Causes)
	var swaps, steady []string
	for _, c := range slices.Concat(r.Services, r.Catalog) {
		if r.timelines[c.Name].Swaps() {
			swaps = append(swaps, c.Name)
		} else {
			steady = append(steady, c.Name)
		}
	}
	review.Upgrade = r.answer(review.Causes, reports.OriginUpgrade, results, swaps)
	review.Rollback = r.answer(review.Causes, reports.OriginRollback, results, swaps)
	review.Afterwards = r.answer(review.Causes, reports.OriginAfterwards, results, append(steady, swaps...))
	return review
}

// withoutWorsened names a fault of the old build only once, if the new build has it in more cases.
func withoutWorsened(causes []reports.Cause) []reports.Cause {
	return slices.DeleteFunc(slices.Clone(causes), func(old reports.Cause) bool {
		return old.Origin == reports.OriginExisting &&
			slices.ContainsFunc(causes, func(c reports.Cause) bool { return c.Origin == reports.OriginAfterwards && c.Symptom == old.Symptom })
	})
}

// answer is safe only if the named scenarios have been judged. One in which the target was not at work has not, whichever build is to blame.
func (r *Review) answer(causes []reports.Cause, origin reports.Origin, results []reports.Result, names []string) reports.Answer {
	if slices.ContainsFunc(causes, func(c reports.Cause) bool { return c.Origin == origin && c.Blocks() }) {
		return reports.Answer{}
	}
	judged := 0
	for _, name := range names {
		i := slices.IndexFunc(results, func(result reports.Result) bool { return result.Scenario == name })
		switch {
		case i < 0, results[i].Verdict == reports.Error, r.batches[name] != nil && results[i].Verdict == reports.Unsupported:
			return reports.Answer{Unknown: true}
		case r.timelines[name].Swaps() && slices.ContainsFunc(results[i].Violations, func(v reports.Violation) bool { return v.Vital }):
			return reports.Answer{Unknown: true}
		case results[i].Verdict != reports.Unsupported:
			judged++
		}
	}
	return reports.Answer{Safe: judged > 0, Unknown: judged == 0}
}

func (r *Review) causesOf(results []reports.Result) []reports.Cause {
	causes := []reports.Cause{}
	for _, result := range results {
		t := r.timelines[result.Scenario]
		for _, v := range result.Violations {
			origin := originOf(t, v)
			c := r.causeOf(result, v, leadOf(t, result.Violations, v), origin)
			c.AtAnyRestart = origin != reports.OriginExisting && v.Origin == reports.OriginExisting
			causes = merged(causes, c)
		}
	}
	order := []reports.Origin{reports.OriginUpgrade, reports.OriginRollback, reports.OriginAfterwards, reports.OriginExisting}
	slices.SortStableFunc(causes, func(a, b reports.Cause) int { return slices.Index(order, a.Origin) - slices.Index(order, b.Origin) })
	return causes
}

// swapIn tells which swap a violation began with, if any.
func swapIn(t *timeline.Timeline, v reports.Violation) reports.Origin {
	older := v.Affected != nil && !slices.ContainsFunc(v.Affected.Flows, func(o reports.Outage) bool { return o.StartSeconds >= v.Seconds })
	if v.Step == nil || t.StartIn(v.Step.Index) == nil || older && v.Origin == reports.OriginExisting {
		return ""
	}
	return map[string]reports.Origin{timeline.To: reports.OriginUpgrade, timeline.From: reports.OriginRollback}[t.StartIn(v.Step.Index).Build]
}

// originOf holds a swap to what happens in it, even if a restart would do the same: without the upgrade there would be none.
func originOf(t *timeline.Timeline, v reports.Violation) reports.Origin {
	switch {
	case v.Origin == reports.OriginExisting:
		return cmp.Or(swapIn(t, v), v.Origin)
	case !t.Swaps():
		return reports.OriginAfterwards
	}
	return v.Origin
}

// leadOf returns the violation that names the cause of another. A scenario without a swap shows one fault, and so does one step of any other.
func leadOf(t *timeline.Timeline, all []reports.Violation, v reports.Violation) reports.Violation {
	kin := slices.DeleteFunc(slices.Clone(all), func(other reports.Violation) bool {
		return other.Origin != v.Origin || t.Swaps() && (other.Step == nil || v.Step == nil || other.Step.Index != v.Step.Index)
	})
	switch known := slices.IndexFunc(kin, func(other reports.Violation) bool { return other.Known != "" }); {
	case v.Known != "" || v.Promise == timeline.Separation || v.Promise == timeline.Isolation || len(kin) == 0:
		return v
	case known >= 0 && !t.Swaps():
		return kin[known]
	}
	return kin[slices.IndexFunc(kin, func(other reports.Violation) bool { return other.Known == "" })]
}

func (r *Review) causeOf(result reports.Result, v, lead reports.Violation, origin reports.Origin) reports.Cause {
	c := reports.Cause{
		Rule: lead.Rule, Basis: lead.Basis, Origin: origin, Scenarios: []string{result.Scenario}, Known: lead.Known,
		OutageSeconds: v.OutageSeconds, Recovered: v.Recovered, Tolerated: v.Tolerated,
	}
	t := r.timelines[result.Scenario]
	switch fault, known := trackrecord.Find(lead.Known); {
	case len(result.Lost) > 0 && origin == reports.OriginAfterwards:
		c.Feature, c.Symptom, c.Known = result.Lost[0], lossOf(result.Lost[0]), ""
	case known:
		c.Symptom = fault.Symptom
	case swapIn(t, lead) != "" && lead.Recovered && (lead.Promise == timeline.Availability || lead.Promise == timeline.Continuity):
		c.Symptom = "Traffic is disturbed while one build replaces the other."
	default:
		c.Symptom = breachOf(lead.Rule)
	}
	if b := r.batches[result.Scenario]; b != nil {
		var services []string
		for _, flow := range flowsOf(v) {
			services = append(services, b.ServicesOf(flow)...)
		}
		r.hit(&c, services)
		c.Harmless = false
		return c
	}
	demand := manifests.Demand{Features: result.Needs, Settings: manifests.SettingsIn(t)}
	if v.Packet != nil {
		demand.Protocol = v.Packet.Protocol
		demand.NodePort = len(flowsOf(v)) > 0 && !slices.ContainsFunc(flowsOf(v), func(flow string) bool { return !strings.Contains(flow, "@"+string(timeline.NodePort)) })
	}
	// A scenario may hold several Services, so a failure concerns whoever has any of its features.
	services := r.survey.Meeting(demand)
	if len(services) == 0 && r.survey.Touches(demand.Features) && c.Feature == "" {
		services = r.survey.Meeting(manifests.Demand{Protocol: demand.Protocol, NodePort: demand.NodePort, Settings: demand.Settings})
	}
	r.hit(&c, services)
	c.Harmless = c.Harmless && r.subject.Proxy
	return c
}

func breachOf(id string) string {
	rules := engine.Rules()
	if i := slices.IndexFunc(rules, func(rule engine.Rule) bool { return rule.ID == id }); i >= 0 {
		return fmt.Sprintf("This does not hold: %s", rules[i].Text)
	}
	return "A scenario's own check fails."
}

func flowsOf(v reports.Violation) (flows []string) {
	if v.Affected != nil {
		for _, o := range v.Affected.Flows {
			flows = append(flows, o.Flow)
		}
	}
	return flows
}

func (r *Review) hit(c *reports.Cause, services []string) {
	if !r.typical {
		c.Services, c.Harmless = sortedSet(services), len(services) == 0
	}
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// merged adds a cause to the one with its symptom and origin, if there is one.
func merged(causes []reports.Cause, c reports.Cause) []reports.Cause {
	i := slices.IndexFunc(causes, func(other reports.Cause) bool { return other.Symptom == c.Symptom && other.Origin == c.Origin })
	if i < 0 {
		return append(causes, c)
	}
	whole := &causes[i]
	if whole.Harmless != c.Harmless { // what hits nobody says nothing of the outage
		if whole.Harmless {
			*whole = c
		}
		return causes
	}
	whole.Scenarios, whole.Services = sortedSet(slices.Concat(whole.Scenarios, c.Scenarios)), sortedSet(slices.Concat(whole.Services, c.Services))
	whole.OutageSeconds, whole.Recovered = max(whole.OutageSeconds, c.OutageSeconds), whole.Recovered && c.Recovered
	whole.Tolerated, whole.AtAnyRestart = whole.Tolerated && c.Tolerated, whole.AtAnyRestart && c.AtAnyRestart
	if c.Basis == history.Kubernetes && whole.Basis != c.Basis {
		whole.Rule, whole.Basis = c.Rule, c.Basis
	}
	return causes
}
