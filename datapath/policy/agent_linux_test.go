package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/policy/policytest"
	"github.com/throughline/throughline/controlplane/reconcile"
)

func TestUnchangedRestartWritesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.api.Populate(t)
		r.settle()
		before := r.snapshot()
		r.writes = 0
		r.restart()
		for range 10 {
			r.process.Stumble(t)
		}
		// Each side of each pod's device gets the new agent's program.
		r.settle()
		if r.writes != policytest.Pods || r.snapshot() != before || !r.agent.Synced() {
			t.Fatalf("%d writes made\n%s\nof\n%s", r.writes, r.snapshot(), before)
		}
	})
}

func TestNothingIsPrunedBeforeTheFirstSync(t *testing.T) {
	for _, late := range []reconcile.Resource{reconcile.Pods, reconcile.Nodes, policyapi.AddressSets, policyapi.SharedPolicies} {
		r := newRig(t).with(shutIn, `{podSelector: {matchLabels: {"n": "2"}}, ingress: [{from: [{podSelector: {}}]}]}`)
		r.files[leftoverPrefix+"1"], r.files["notes.txt"] = nil, nil
		before := r.snapshot()
		r.api.Delete("NetworkPolicy", "x/p1")
		r.restart()
		r.settle(late)
		if r.snapshot() != before || r.agent.Synced() {
			t.Errorf("without %s, the agent left:\n%s", late.Resource, r.snapshot())
		}
		r.settle()
		state, err := r.Read()
		if names, _ := r.list(); err != nil || len(names) != 2 || names[0] != "notes.txt" || len(state.Sets)+len(state.Tables) > 0 {
			t.Errorf("after %s came, the agent left:\n%s", late.Resource, r.snapshot())
		}
	}
}

func TestTheTaintStaysUntilPolicyIsInForce(t *testing.T) {
	r := newRig(t)
	taints := func() []corev1.Taint {
		spec, err := policyapi.Spec[corev1.NodeSpec](r.api.Get("Node", "/a"))
		r.check(err)
		return spec.Taints
	}
	r.api.Put(&corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: Taint, Effect: corev1.TaintEffectNoSchedule}, {Key: "other", Effect: corev1.TaintEffectNoSchedule}}},
	})
	r.api.Put(policytest.Pod(0, "x", nil))
	r.api.Put(policytest.Policy("x", "p", `{}`))
	r.check(r.process.Settle())
	if len(taints()) != 2 || r.agent.Synced() {
		t.Fatal("the node is ready before the controller has ever run")
	}
	r.check(r.controller.Settle())
	r.Gate = func() error { return errors.New("refused") }
	if err := r.process.Settle(); err == nil || len(taints()) != 2 || r.agent.Synced() {
		t.Fatalf("the node is ready though no write succeeds: %v", err)
	}
	r.Gate = nil
	r.api.Written = func() { r.expect(false, "as the taint goes", r.call(0, 1, 0, tcp, 80)) }
	r.settle()
	if len(taints()) != 1 || taints()[0].Key != "other" || !r.agent.Synced() {
		t.Errorf("in the end the taints are %v", taints())
	}
}

// relevant lists the policies that select a pod of the node.
func (r *rig) relevant() (names []string) {
	for _, o := range r.api.List("NetworkPolicy") {
		spec, err := policyapi.Spec[networkingv1.NetworkPolicySpec](o)
		r.check(err)
		selector, err := metav1.LabelSelectorAsSelector(&spec.PodSelector)
		r.check(err)
		if slices.ContainsFunc(r.api.List("Pod"), func(pod reconcile.Object) bool {
			return pod.GetNamespace() == o.GetNamespace() && selector.Matches(labels.Set(pod.GetLabels())) && pod.Object["spec"].(map[string]any)["nodeName"] == "a"
		}) {
			names = append(names, o.GetNamespace()+"/"+o.GetName())
		}
	}
	return names
}

// Whatever comes late, fails or restarts, the node ends with just its own files, and with the maps that a new node would have.
func TestAnyHistoryEndsAsANewNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.api.Populate(t)
		writes, every := 0, rapid.IntRange(2, 40).Draw(t, "failing writes")
		r.Gate = func() error {
			writes++
			return map[bool]error{true: errors.New("refused")}[writes%every == 0]
		}
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			switch policytest.One(t, "change", "work", "stumble", "change", "restart") {
			case "change":
				r.api.Change(t)
				r.check(r.controller.Settle())
			case "work":
				_ = r.process.Settle() // writes may go on failing
			case "stumble":
				r.process.Stumble(t)
			default:
				r.restart()
			}
		}
		r.Gate = nil
		for i := 0; i < policytest.Pods; i += 2 {
			if pod := policytest.RandomPod(t, i); r.api.Get("Pod", pod.Namespace+"/"+pod.Name) == nil {
				maps.DeleteFunc(r.routes, func(_ netip.Addr, device int) bool { return device == firstDevice+i })
			}
		}
		r.process.Enqueue(r.agent.SetRoutes(r.routes))
		r.settle()
		var users []string
		for name, data := range r.files {
			var f file
			r.check(fileFormat.Decode(data, &f))
			if len(f.Users) == 0 {
				t.Fatalf("%s is of no use to the node", name)
			}
			users = append(users, f.Users...)
		}
		slices.Sort(users)
		if !slices.Equal(users, r.relevant()) {
			t.Fatalf("the node has files for %v, and needs them for %v", users, r.relevant())
		}
		got := r.snapshot()
		r.check(r.Reset())
		r.restart()
		r.settle()
		if got != r.snapshot() {
			t.Fatalf("got:\n%s\nwant:\n%s", got, r.snapshot())
		}
	})
}

// answers says which of the calls get through, each as a new connection.
func (r *rig) answers(calls []call) []bool {
	answers := make([]bool, len(calls))
	for i, c := range calls {
		answers[i] = r.passes(c)
	}
	return answers
}

// A connection that is allowed before and after a change is so after each write in between, and likewise one that is
// denied. That holds with any resource late, with a write that fails, and with a crash at any write.
func TestNoWriteOpensOrBreaksWhatAChangeLeavesAlone(t *testing.T) {
	changed := 0
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.api.Populate(t)
		r.settle()
		// Each has one end on this node, since no two nodes change at once.
		var calls []call
		for range 24 {
			from, to := 2*policytest.One(t, 0, 1, 2), policytest.One(t, 1, 3, 5, stranger)
			if policytest.One(t, false, true) {
				from, to = to, from
			}
			calls = append(calls, r.call(policytest.One(t, 0, 1), from, to, policytest.One(t, tcp, corev1.ProtocolSCTP), policytest.One(t, policytest.Ports...)))
		}
		for range 3 {
			seen := [][]bool{r.answers(calls)}
			writes, fatal, crash := 0, rapid.IntRange(1, 30).Draw(t, "fatal write"), policytest.One(t, false, true)
			r.Gate = func() error {
				if writes++; writes == fatal || writes > fatal && crash {
					return errors.New("refused")
				}
				seen = append(seen, r.answers(calls))
				return nil
			}
			late := policytest.One(t, policyapi.AddressSets, policyapi.SharedPolicies, reconcile.Pods, reconcile.Nodes)
			r.api.Written = func() { _ = r.process.Settle(late) } // it may wait for what is late
			r.api.Change(t)
			r.check(r.controller.Settle())
			for range 4 {
				r.process.Stumble(t)
			}
			fatal = -1
			if crash {
				crash = false
				r.restart()
			}
			r.api.Written = nil
			r.settle()
			before, after := seen[0], r.answers(calls)
			for i, c := range calls {
				if before[i] != after[i] {
					changed++
				} else if write := slices.IndexFunc(seen, func(answers []bool) bool { return answers[i] != before[i] }); write >= 0 {
					t.Fatalf("%+v passes before and after: %t, but not so before write %d", c.Packet, before[i], write)
				}
			}
		}
	})
	if changed == 0 {
		t.Error("no change altered any answer")
	}
}

func TestAMissingSetKeepsTheOldFileAndRules(t *testing.T) {
	r := newRig(t).with(`{podSelector: {matchLabels: {"n": "0"}}, ingress: [{from: [{podSelector: {matchLabels: {"n": "1"}}}]}]}`)
	before := r.snapshot()
	r.api.Put(policytest.Policy("x", "p0", `{podSelector: {matchLabels: {"n": "0"}}, ingress: [{from: [{podSelector: {}}]}]}`))
	r.check(r.controller.Settle())
	if err := r.process.Settle(policyapi.AddressSets); err == nil || !strings.Contains(err.Error(), "has not arrived") || r.snapshot() != before {
		t.Fatalf("got %v, and:\n%s", err, r.snapshot())
	}
	if !r.process.BacksOff() {
		t.Error("no retry is due, or it is due at once")
	}
	r.settle()
	r.expect(true, "once the set has come", r.call(0, 3, 0, tcp, 80))
}

func TestANewPodWhoseRulesDoNotFitIsCutOff(t *testing.T) {
	r := newRig(t)
	var ports []string
	for port := range smallLimits.Rules + 1 {
		ports = append(ports, fmt.Sprintf("{port: %d}", port+1))
	}
	r.api.Put(policytest.Policy("x", "p0", fmt.Sprintf(`{podSelector: {matchLabels: {"n": "0"}}, ingress: [{ports: [%s]}]}`, strings.Join(ports, ","))))
	r.api.Put(policytest.Pod(0, "x", map[string]string{"n": "0"}))
	r.check(r.controller.Settle())
	if err := r.process.Settle(); err == nil || !strings.Contains(err.Error(), "policy's permits map is full, with 256 entries") {
		t.Errorf("got %v", err)
	}
	r.expect(false, "while its rules do not fit", r.call(0, 1, 0, tcp, 1000))
	r.with(openTo80)
	r.expect(true, "once they do", r.call(0, 1, 0, tcp, 80))
}

func TestALongTableIsReadToItsEnd(t *testing.T) {
	var ports []string
	for port := range 200 {
		ports = append(ports, fmt.Sprintf("{port: %d}", 2*port+2))
	}
	r := newRig(t).with(fmt.Sprintf(`{ingress: [{ports: [%s]}]}`, strings.Join(ports, ",")))
	for port := int32(1); port < 404; port++ {
		r.expect(port%2 == 0 && port <= 400, "a listed port", r.call(0, 1, 0, tcp, port))
	}
}

func TestAPodKeepsItsRulesForAsLongAsItsDevice(t *testing.T) {
	r := newRig(t).with(openTo80)
	r.api.Delete("Pod", "x/pod-0")
	r.restart()
	r.settle()
	r.expect(false, "with no object", r.call(0, 1, 0, tcp, 81))
	r.expect(true, "with no object", r.call(0, 1, 0, tcp, 80))
	r.process.Enqueue(r.agent.SetRoutes(nil))
	r.settle()
	state, err := r.Read()
	if err != nil || len(state.Tables) > 0 || state.Guarded[firstDevice] || len(r.files) > 0 {
		t.Errorf("with no route either, it left:\n%s", r.snapshot())
	}
	if len(state.Subjects) != 4 {
		t.Errorf("the pods that only lost their routes have %d addresses listed", len(state.Subjects))
	}
}

func TestAMalformedObjectChangesNothing(t *testing.T) {
	r := newRig(t).with(openTo80)
	before, object := r.snapshot(), r.api.List("SharedPolicy")[1]
	for _, spec := range []string{
		`"nonsense"`, `{"users": [{"namespace": "x", "name": "p0", "pods": "(("}]}`,
		`{"ingress": {"rules": [{"protocol": "tcp"}]}}`, `{"ingress": {"rules": [{"port": 80}]}}`, `{"ingress": {"rules": [{"protocol": "TCP", "port": 65536}]}}`,
		`{"egress": {"rules": [{"protocol": "TCP", "portName": "http"}]}}`,
	} {
		r.api.Put(map[string]any{"apiVersion": object.GetAPIVersion(), "kind": object.GetKind(), "metadata": object.Object["metadata"], "spec": json.RawMessage(spec)})
		r.check(r.process.Settle())
		if r.snapshot() != before {
			t.Errorf("%s left:\n%s", spec, r.snapshot())
		}
	}
}

func TestAStartingPodIsShutUntilItsObjectHasItsAddress(t *testing.T) {
	const newcomer, other = 6, 8
	r := newRig(t).with(`{podSelector: {matchLabels: {"n": "6"}}, ingress: [{ports: [{port: 80}]}]}`)
	pod := policytest.Pod(newcomer, "x", map[string]string{"n": "6"})
	addrs := pod.Status.PodIPs
	pod.Status.PodIPs = nil
	r.api.Put(pod)
	r.settle()
	for _, i := range []int{newcomer, other} {
		r.routes[policytest.Addrs(i)[0]] = firstDevice + i
	}
	r.process.Enqueue(r.agent.SetRoutes(r.routes))
	for range 2 {
		r.settle()
		r.expect(false, "while the route may be the pod's", r.call(0, 1, newcomer, tcp, 81), r.call(0, 1, other, tcp, 81))
		r.expect(true, "in the direction in which it is not isolated", r.call(0, newcomer, 1, tcp, 81))
		r.restart()
	}
	r.settle()
	pod.Status.PodIPs = addrs
	r.api.Put(pod)
	r.settle()
	r.expect(false, "once it has its address", r.call(0, 1, newcomer, tcp, 81))
	r.expect(true, "once it has its address", r.call(0, 1, newcomer, tcp, 80), r.call(0, 1, other, tcp, 81))
}
