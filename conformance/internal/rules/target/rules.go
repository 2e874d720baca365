// Package target has the rules that hold for any component, whatever its role, and the doubts about a run as a whole.
package target

import (
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

var (
	doesNotCrash = &rules.Rule{
		ID: "component-does-not-crash", Promise: timeline.Convergence, Vital: true,
		Text: "A component does not exit, unless it is stopped, the API is down or its Node has changed.",
	}
	becomesReady = &rules.Rule{
		ID: "component-becomes-ready", Promise: timeline.Convergence, Vital: true,
		Text: "A component passes its readiness probe by its start deadline.",
	}
	podsStart = &rules.Rule{
		ID: "pods-get-their-network", Promise: timeline.Availability, Source: "https://kubernetes.io/docs/concepts/extend-kubernetes/compute-storage-net/network-plugins/", Vital: true,
		Text: "The network plugins set a pod up by the deadline while their agent is at work.",
	}
	inspectionHolds = &rules.Rule{
		ID: "inspection-holds", Promise: timeline.Economy,
		Text: "The target's answer to an inspection is what the scenario says. The scenario may name another promise.",
	}
	nothingLeaks = &rules.Rule{
		ID: "nothing-leaks", Promise: timeline.Economy, Blames: timeline.ProxyRole,
		Text: "After churn and deletion, a node's rules, chains, sets, routes and BPF map entries return to where they were, flow tables aside.",
	}
	// ScenarioCheck is the rule of whatever a scenario's own Go code finds.
	ScenarioCheck = &rules.Rule{
		ID: "scenario-check-holds", Promise: timeline.Economy,
		Text: "A check that the scenario brings finds nothing. The check names the promise.",
	}
)

// Rules lists the subject's.
func Rules() []*rules.Rule {
	return []*rules.Rule{
		doesNotCrash, becomesReady, podsStart, inspectionHolds, nothingLeaks, ScenarioCheck,
	}
}
