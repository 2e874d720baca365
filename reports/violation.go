package reports

import (
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Tolerable reports whether the violation is a gap in traffic that ended within the limit.
// What reached the wrong protocol, got past a policy or arrived changed is not undone by time.
func (v Violation) Tolerable(limit time.Duration) bool {
	irreversible := []timeline.Promise{timeline.Separation, timeline.Isolation, timeline.Integrity}
	return v.Recovered && !v.Vital && v.OutageSeconds <= limit.Seconds() && !slices.Contains(irreversible, v.Promise)
}

// Failures returns the result's violations that are not tolerated.
func (r *Result) Failures() []Violation {
	return slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool { return v.Tolerated })
}

// Excuses reports whether an earlier violation accounts for a later one: it has the same rule, protocol and
// outcome, and was not much smaller. What the earlier one leaves out, as in a baseline written by hand, matches anything.
func (v Violation) Excuses(later Violation) bool { return v.sameKind(later) && !later.outgrows(v) }

// sameKind is strict about a target that is not at work. That breaks convergence too, but tests nothing,
// so only its own rule excuses it, and nothing does at the first start.
func (v Violation) sameKind(later Violation) bool {
	switch atFirstStart := later.Step != nil && later.Step.Index == 0; {
	case v.Promise != later.Promise, later.notAtWork() && atFirstStart:
		return false
	case later.Vital:
		return v.Rule == later.Rule || v.notAtWork() && v.Rule == ""
	case v.Rule != "" && later.Rule != "" && v.Rule != later.Rule:
		return false
	case v.Packet == nil || later.Packet == nil:
		return true
	case v.Packet.Protocol != "" && v.Packet.Protocol != later.Packet.Protocol:
		return false
	}
	// Which of several flows fails first is chance.
	return v.Packet.Outcome == "" || slices.Contains(v.outcomes(), later.Packet.Outcome) || slices.Contains(later.outcomes(), v.Packet.Outcome)
}

func (v Violation) outcomes() []string {
	outcomes := []string{v.Packet.Outcome}
	if v.Affected != nil {
		for _, o := range v.Affected.Flows {
			outcomes = append(outcomes, o.Outcome)
		}
	}
	return outcomes
}

// outgrows leaves room for a busier machine, and for the runner, which sends up to 18 times as fast while it waits for a flow.
func (v Violation) outgrows(old Violation) bool {
	const spareSeconds, spareProbes, spareFlows = 1, 30, 4
	timed := old.OutageSeconds > 0 && v.OutageSeconds > 0
	probes := 10
	if timed {
		probes = 40
	}
	switch {
	case timed && old.Recovered && !v.Recovered && v.OutageSeconds > old.OutageSeconds+spareSeconds:
		return true
	case timed && old.Recovered && v.OutageSeconds > 3*old.OutageSeconds+spareSeconds:
		return true
	}
	return old.Count > 0 && v.Count > probes*old.Count+spareProbes || old.Flows > 0 && v.Flows > 4*old.Flows+spareFlows
}

// notAtWork is Vital, also in a report whose violations name no rule.
func (v Violation) notAtWork() bool {
	return v.Vital || v.Rule == "" && v.Promise == timeline.Convergence && v.Flow == "" && v.Step != nil
}
