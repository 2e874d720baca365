// Package policy is the subject of NetworkPolicies: what they let through, and what the native controller may write for them.
package policy

import (
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

const policyDocs = "https://kubernetes.io/docs/concepts/services-networking/network-policies/"

var (
	deniedTrafficIsDropped = &rules.Rule{
		ID: "denied-traffic-is-dropped", Promise: timeline.Isolation, Blames: timeline.PolicyRole, Source: policyDocs + "#the-two-sorts-of-pod-isolation",
		Text: "A connection that NetworkPolicies forbid reaches no pod and, with the feature policy-revoke, an open one ends.",
	}
	newPodIsIsolated = &rules.Rule{
		ID: "new-pod-is-isolated", Promise: timeline.Isolation, Blames: timeline.PolicyRole, Source: policyDocs + "#pod-lifecycle",
		Text: "The NetworkPolicies that were in force before a pod was created hold from its first packet.",
	}
	policyIsAtWork = &rules.Rule{
		ID: "policy-is-at-work", Promise: timeline.Convergence, Blames: timeline.PolicyRole, Source: policyDocs, Vital: true,
		Text: "A running policy engine acts on changes to NetworkPolicies and to the labels of pods and namespaces.",
	}
	writesAreNeeded = &rules.Rule{
		ID: "policy-writes-are-needed", Promise: timeline.Economy, Blames: timeline.PolicyRole,
		Text: "The native policy controller writes nothing unless something that it depends on has changed.",
	}
	nothingIsLeft = &rules.Rule{
		ID: "policy-leaves-nothing", Promise: timeline.Economy, Blames: timeline.PolicyRole,
		Text: "No SharedPolicy or AddressSet outlives the NetworkPolicies that need it.",
	}
	malformedIsReported = &rules.Rule{
		ID: "malformed-policy-is-reported", Promise: timeline.Convergence, Blames: timeline.PolicyRole,
		Text: "The native policy controller lists exactly the malformed NetworkPolicies.",
	}
)

// Rules lists the subject's.
func Rules() []*rules.Rule {
	return []*rules.Rule{
		deniedTrafficIsDropped, newPodIsIsolated, policyIsAtWork, writesAreNeeded, nothingIsLeft, malformedIsReported,
	}
}
