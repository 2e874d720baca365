package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// What the policy controller writes. The marker is the SharedPolicy that reports malformed policies.
const (
	policyVersion = "policy.throughline.test/v1"
	sharedPolicy  = "SharedPolicy"
	addressSet    = "AddressSet"
	policyMarker  = "complete"
)

type checker struct {
	*rules.Judging
	model *Model
}

type policyName struct{ Namespace, Name string }

func (n policyName) String() string { return n.Namespace + "/" + n.Name }

// distributed is as much of a SharedPolicy's spec as the checks read.
type distributed struct {
	Ingress, Egress struct{ Rules []struct{ Peers string } }
	Users, Rejected []policyName
}

// Check judges what the policy controller wrote. What policies allow is judged probe by probe.
func (m *Model) Check(judging *rules.Judging) {
	j := checker{judging, m}
	if !j.H.Timeline.Runs(timeline.PolicyController) {
		return
	}
	if !j.H.Native(timeline.PolicyRole) {
		return
	}
	j.policyWrites()
	for _, step := range j.H.Steps {
		if j.policyAtRest(step) && j.policyObjects(step.End) {
			return
		}
	}
}

// policyAtRest reports whether the step ended with the controller up to date, as a canary that succeeded shows.
func (j checker) policyAtRest(step history.Step) bool {
	last := j.H.Steps[len(j.H.Steps)-1]
	aborted := step == last && (j.H.Error != "" || len(j.H.Steps) <= len(j.H.Timeline.Steps) ||
		slices.ContainsFunc(j.Violations, func(v history.Violation) bool { return v.Flow == "" && v.Promise == timeline.Convergence }))
	return !aborted && proven(j.H, step)
}

// policyWrites finds writes that no change since the controller was last at rest explains.
// Rules depend on policies alone, and addresses on pods and namespaces too.
func (j checker) policyWrites() {
	var rests []history.Time
	for _, step := range j.H.Steps {
		if j.policyAtRest(step) {
			rests = append(rests, step.End)
		}
	}
	canary, reported := map[timeline.ObjectRef]bool{}, map[int]bool{}
	policiesChanged, peersChanged := true, true
	for _, o := range j.H.Objects {
		for ; len(rests) > 0 && rests[0] < o.At; rests = rests[1:] {
			policiesChanged, peersChanged = false, false
		}
		_, known := canary[o.ObjectRef]
		if !o.Deleted {
			canary[o.ObjectRef] = belongsToCanary(o)
		}
		switch step := j.H.StepAt(o.At); {
		case o.Kind == "Pod" && (!known || o.Deleted): // a scenario's policy may select a canary's pod too
			peersChanged = true
		case canary[o.ObjectRef]:
		case o.Kind == "NetworkPolicy":
			policiesChanged = true
		case o.Kind == "Pod" || o.Kind == "Namespace":
			peersChanged = true
		case o.APIVersion != policyVersion || policiesChanged || peersChanged && o.Kind == addressSet || reported[step]:
		default:
			reported[step] = true
			j.Violate(writesAreNeeded, o.At, "the policy controller %s the %s %s, though nothing that it depends on had changed",
				map[bool]string{false: "wrote", true: "deleted"}[o.Deleted], o.Kind, o.Name)
		}
	}
}

// belongsToCanary reports whether the object is one of the runner's own, or derived from those that change.
func belongsToCanary(o history.Object) bool {
	if o.APIVersion == policyVersion {
		var object struct{ Spec json.RawMessage }
		var shared distributed
		// The canary's policy that has no rules never changes, and may share its object.
		return json.Unmarshal(o.Body, &object) == nil && bytes.Contains(object.Spec, []byte(timeline.ReservedPrefix)) &&
			(o.Kind == addressSet || json.Unmarshal(object.Spec, &shared) == nil && len(shared.Ingress.Rules) > 0)
	}
	return strings.HasPrefix(o.Name, timeline.ReservedPrefix)
}

// policyObjects reports whether anything was left over, or not reported, at a moment of rest.
func (j checker) policyObjects(at history.Time) bool {
	live := map[timeline.ObjectRef]history.Object{}
	for _, o := range j.H.Objects {
		if o.At <= at {
			live[o.ObjectRef] = o
			if o.Deleted {
				delete(live, o.ObjectRef)
			}
		}
	}
	objects := slices.SortedFunc(maps.Values(live), func(a, b history.Object) int { return strings.Compare(a.Name, b.Name) })
	before := len(j.Violations)
	cited, listed := map[string]bool{}, map[policyName]bool{}
	var reported []string
	malformed := j.model.malformed(at)
	for _, o := range objects {
		var shared struct{ Spec distributed }
		if o.APIVersion != policyVersion || o.Kind != sharedPolicy || json.Unmarshal(o.Body, &shared) != nil {
			continue
		}
		for _, rule := range append(shared.Spec.Ingress.Rules, shared.Spec.Egress.Rules...) {
			cited[rule.Peers] = true
		}
		for _, name := range shared.Spec.Rejected {
			reported = append(reported, name.String())
		}
		if len(shared.Spec.Users) == 0 && o.Name != policyMarker {
			j.Violate(nothingIsLeft, at, "the SharedPolicy %s is left with no user", o.Name)
		}
		for _, user := range shared.Spec.Users {
			_, exists := live[timeline.ObjectRef{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: user.Namespace, Name: user.Name}]
			// A policy that was made malformed while it moved stays in both places.
			if stale := !exists || listed[user] && !slices.Contains(malformed, user.String()); stale && !belongsToCanary(o) {
				j.Violate(nothingIsLeft, at, "the SharedPolicy %s lists %s, which is deleted or has another", o.Name, user)
			}
			listed[user] = true
		}
	}
	for _, o := range objects {
		if o.APIVersion == policyVersion && o.Kind == addressSet && !cited[o.Name] && !belongsToCanary(o) {
			j.Violate(nothingIsLeft, at, "the AddressSet %s is left, though no SharedPolicy cites it", o.Name)
		}
	}
	slices.Sort(reported)
	if !slices.Equal(reported, malformed) {
		j.Violate(malformedIsReported, at, "the policy controller reports %v as malformed, and the malformed NetworkPolicies are %v", reported, malformed)
	}
	return len(j.Violations) > before
}
