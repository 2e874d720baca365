// Package rules says what a rule is, and collects the breaches of one history. Each package below
// it has one subject's expectations, rules, figures and canary. All are pure.
package rules

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Rule is one thing that a target is held to.
type Rule struct {
	// ID never changes, since baselines name it.
	ID      string
	Promise timeline.Promise
	// Text is one sentence.
	Text string
	// Source is where Kubernetes says so. It is empty for a stricter promise of Throughline's own.
	Source string
	// Blames is the role of the component that answers for a breach. It is empty where that depends on the case.
	Blames timeline.Role
	// Vital means that a target which breaks it is not at work, so that the rest of the scenario may not have been judged.
	Vital bool
}

// Basis says who asks for the rule.
func (r *Rule) Basis() history.Basis {
	if r.Source == "" {
		return history.Throughline
	}
	return history.Kubernetes
}

// Finding is one way in which a rule was broken.
type Finding struct {
	Rule *Rule
	Text string
	// Blames, if it is set, replaces the rule's role.
	Blames timeline.Role
	// Loss marks a finding that a packet dropped by the testbed would explain.
	Loss bool
	// Lasts marks a finding about all of a step's probes, from which no later probe shows a recovery.
	Lasts bool
}
