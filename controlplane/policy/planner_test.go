package policy

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/policy/policytest"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// rig is a controller over an API.
type rig struct {
	*policytest.API
	*policytest.Process
	t       rapid.TB
	planner *Planner
	log     strings.Builder
}

func newRig(t rapid.TB) *rig {
	r := &rig{API: policytest.NewAPI(), t: t}
	r.restart()
	return r
}

func (r *rig) restart() {
	if r.Process != nil {
		r.Stop()
	}
	r.planner = New(slog.New(slog.NewTextHandler(&r.log, nil)))
	r.Process = r.Start(r.planner)
}

// settle returns the writes that it took.
func (r *rig) settle(late ...reconcile.Resource) []reconcile.Write {
	r.t.Helper()
	r.Writes = nil
	if err := r.Settle(late...); err != nil {
		r.t.Fatalf("%v", err)
	}
	return r.Writes
}

func specs[T any](r *rig, resource reconcile.Resource) map[string]T {
	all := map[string]T{}
	for _, o := range r.List(resource.Kind) {
		spec, err := policyapi.Spec[T](o)
		if err != nil {
			r.t.Fatalf("%v", err)
		}
		all[o.GetName()] = spec
	}
	return all
}

func (r *rig) objects() map[string]policyapi.SharedPolicy {
	return specs[policyapi.SharedPolicy](r, policyapi.SharedPolicies)
}

func (r *rig) sets() map[string]policyapi.AddressSet {
	return specs[policyapi.AddressSet](r, policyapi.AddressSets)
}

// output is all that the controller has written.
func (r *rig) output() (text string) {
	for _, o := range append(r.List("SharedPolicy"), r.List("AddressSet")...) {
		text += fmt.Sprintln(o.GetName(), o.Object["spec"])
	}
	return text
}

// afresh is what a new controller makes of the same cluster, with the policies listed last.
func (r *rig) afresh() string {
	fresh := newRig(r.t)
	for _, kind := range []string{"Pod", "Namespace", "NetworkPolicy"} {
		for _, o := range r.List(kind) {
			fresh.Put(o)
		}
	}
	fresh.settle()
	return fresh.output()
}

func (r *rig) listed() map[string]bool {
	names := map[string]bool{}
	for _, o := range r.objects() {
		for _, u := range o.Users {
			names[u.Namespace+"/"+u.Name] = true
		}
	}
	return names
}

// Whatever comes late, fails or restarts, no object cites a set that is missing, and the end is what a fresh start gives.
func TestAnyHistoryEndsAsAFreshStart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.Populate(t)
		r.Refuse = func(reconcile.Write) error { return policytest.One(t, nil, nil, nil, errors.New("refused")) }
		r.Written = func() {
			for name, o := range r.objects() {
				for _, set := range o.Sets() {
					if r.Get("AddressSet", "/"+set) == nil {
						t.Fatalf("%s cites %s, which does not exist", name, set)
					}
				}
			}
		}
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			switch policytest.One(t, "stumble", "change", "work", "change", "restart") {
			case "change":
				r.Change(t)
			case "stumble":
				r.Stumble(t)
			case "work":
				_ = r.Settle() // writes may go on failing
			default:
				r.restart()
			}
		}
		r.Refuse = nil
		r.settle()
		if r.output() != r.afresh() {
			t.Fatalf("got:\n%swant:\n%s", r.output(), r.afresh())
		}
		for _, kind := range []string{"NetworkPolicy", "Pod", "Namespace"} {
			for _, o := range r.List(kind) {
				r.Delete(kind, o.GetNamespace()+"/"+o.GetName())
			}
		}
		r.settle()
		p := r.planner
		if left := len(p.objects) + len(p.sets) + len(p.namespaces) + len(p.namespacesByTerm) + len(p.byAddress) + len(p.unlisted); left > 0 || len(r.objects())+len(r.sets()) != 1 {
			t.Fatalf("an empty cluster leaves %d entries in memory, and:\n%s", left, r.output())
		}
	})
}

func TestPeerChurnWritesOnlySets(t *testing.T) {
	written := 0
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.Populate(t)
		r.settle()
		for i := range policytest.Pods {
			r.Put(policytest.RandomPod(t, i))
			r.Put(policytest.Namespace(policytest.One(t, policytest.Namespaces...), policytest.Labels(t)))
			for _, w := range r.settle() {
				written++
				if w.Resource != policyapi.AddressSets || w.Verb != reconcile.Update {
					t.Fatalf("churn made the controller %s %s", w.Verb, w.Object.GetName())
				}
			}
		}
	})
	if written == 0 {
		t.Error("no churn wrote anything")
	}
}

func TestUnchangedRestartWritesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.Populate(t)
		r.Put(policytest.Policy("x", "empty", `{ingress: [], egress: [{to: [{podSelector: {matchLabels: {some: body}}}], ports: []}]}`))
		r.settle()
		r.restart()
		r.Writes = nil
		for range 10 {
			r.Stumble(t)
		}
		if writes := slices.Concat(r.Writes, r.settle()); len(writes) > 0 {
			t.Fatalf("a restart made the controller %s %s", writes[0].Verb, writes[0].Object.GetName())
		}
	})
}

func TestOrphansGoAfterTheFirstSyncAndNeverBefore(t *testing.T) {
	for _, late := range New(nil).Resources() {
		r := newRig(t)
		r.Put(policytest.Policy("x", "orphan", `{ingress: [{from: [{podSelector: {}}]}]}`))
		r.Put(policytest.Policy("x", "kept", `{}`))
		r.settle()
		r.restart()
		r.Delete("NetworkPolicy", "x/orphan")
		if writes := r.settle(late); len(writes) > 0 {
			t.Errorf("without %s, the controller made %d writes", late.Resource, len(writes))
		}
		r.settle()
		if !maps.Equal(r.listed(), map[string]bool{"x/kept": true}) || len(r.sets()) > 0 {
			t.Errorf("after %s came:\n%s", late.Resource, r.output())
		}
	}
}

func TestAPolicyStaysUntilItsSuccessorIsListed(t *testing.T) {
	r := newRig(t)
	r.Put(policytest.Policy("x", "old", `{}`))
	r.Put(policytest.Policy("y", "elsewhere", `{policyTypes: [Egress]}`))
	r.settle()
	r.Refuse = func(w reconcile.Write) error {
		return map[bool]error{true: errors.New("refused")}[w.Resource == policyapi.AddressSets]
	}
	r.Put(policytest.Policy("x", "new", `{ingress: [{from: [{podSelector: {}}]}]}`))
	r.Delete("NetworkPolicy", "x/old")
	r.Delete("NetworkPolicy", "y/elsewhere")
	if err := r.Settle(); err == nil || !maps.Equal(r.listed(), map[string]bool{"x/old": true}) {
		t.Errorf("while the successor cannot be written: %v, and %v are listed", err, r.listed())
	}
	r.Refuse = nil
	r.settle()
	if !maps.Equal(r.listed(), map[string]bool{"x/new": true}) {
		t.Errorf("in the end %v are listed", r.listed())
	}
}

func TestAPeerJoinsItsNewSetBeforeItLeavesTheOld(t *testing.T) {
	r := newRig(t)
	r.Put(policytest.Policy("x", "p", `{ingress: [{from: [{podSelector: {matchLabels: {role: a}}}]}, {from: [{podSelector: {matchLabels: {role: b}}}]}]}`))
	r.Put(policytest.Pod(0, "x", map[string]string{"role": "a"}))
	r.settle()
	r.Written = func() {
		if !slices.ContainsFunc(slices.Collect(maps.Values(r.sets())), func(s policyapi.AddressSet) bool { return len(s.Members) > 0 }) {
			t.Errorf("the pod is in neither set:\n%s", r.output())
		}
	}
	for _, role := range []string{"b", "a"} {
		r.Put(policytest.Pod(0, "x", map[string]string{"role": role}))
		if writes := r.settle(); len(writes) != 2 || r.output() != r.afresh() {
			t.Errorf("%d writes left:\n%s", len(writes), r.output())
		}
	}
}

func TestTheMarkerComesLast(t *testing.T) {
	r := newRig(t)
	if writes := r.settle(); len(writes) != 1 || writes[0].Object.GetName() != policyapi.Marker {
		t.Errorf("an empty cluster got:\n%s", r.output())
	}
	r = newRig(t)
	r.Put(policytest.Policy("x", "p", `{}`))
	r.Refuse = func(w reconcile.Write) error {
		return map[bool]error{false: errors.New("refused")}[w.Object.GetName() == policyapi.Marker]
	}
	if err := r.Settle(); err == nil || len(r.objects()) > 0 {
		t.Errorf("while a policy cannot be written: %v, and:\n%s", err, r.output())
	}
}

func TestAMalformedPolicyIsReportedAndChangesNothingElse(t *testing.T) {
	r := newRig(t)
	r.Put(policytest.Policy("x", "p", `{ingress: [{from: [{podSelector: {}}]}]}`))
	r.settle()
	r.Put(policytest.Policy("x", "p", `{ingress: [{ports: [{port: 0}]}]}`))
	writes := r.settle()
	want := []policyapi.Rejection{{Namespace: "x", Name: "p", Reason: "spec.ingress[0].ports[0]: the port 0 is not from 1 to 65535"}}
	if got := r.objects()[policyapi.Marker].Rejected; len(writes) != 1 || !slices.Equal(got, want) || !strings.Contains(r.log.String(), "policy=x/p") {
		t.Errorf("%d writes reported %v, and the log has %q", len(writes), got, &r.log)
	}
	r.restart()
	if len(r.settle()) > 0 {
		t.Errorf("a restart changed it:\n%s", r.output())
	}
	r.Put(policytest.Pod(0, "x", nil))
	r.settle()
	if !strings.Contains(r.output(), "198.19.0.0") {
		t.Errorf("the last sound version misses a new peer:\n%s", r.output())
	}
	r.Delete("NetworkPolicy", "x/p")
	r.settle()
	if r.output() != r.afresh() {
		t.Errorf("its deletion left:\n%s", r.output())
	}
}

func TestTamperingIsUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.Populate(t)
		r.settle()
		want, all := r.output(), append(r.List("SharedPolicy"), r.List("AddressSet")...)
		victim := all[rapid.IntRange(0, len(all)-1).Draw(t, "victim")].DeepCopy()
		if spec := policytest.One[any](t, nil, "nonsense", map[string]any{}, map[string]any{"members": []any{"nonsense"}, "rejected": "nonsense"}); spec == nil {
			r.Delete(victim.GetKind(), "/"+victim.GetName())
		} else {
			victim.Object["spec"] = spec
			r.Put(victim)
		}
		r.settle()
		if r.output() != want {
			t.Fatalf("got:\n%swant:\n%s", r.output(), want)
		}
	})
}

func TestPodsWithoutAnAddressOfTheirOwnAreNoPeers(t *testing.T) {
	r := newRig(t)
	r.Put(policytest.Policy("x", "p", `{ingress: [{from: [{podSelector: {}}]}]}`))
	onHost, finished, pending := policytest.Pod(0, "x", nil), policytest.Pod(1, "x", nil), policytest.Pod(2, "x", nil)
	onHost.Spec.HostNetwork, finished.Status.Phase, pending.Status.PodIPs = true, "Succeeded", nil
	for _, pod := range []any{onHost, finished, pending, policytest.Pod(3, "x", nil)} {
		r.Put(pod)
	}
	r.settle()
	if got := slices.Collect(maps.Values(r.sets()))[0].Members; !slices.Equal(got, []string{"198.19.0.3", "2001:db8::3"}) {
		t.Errorf("the members are %v", got)
	}
}
