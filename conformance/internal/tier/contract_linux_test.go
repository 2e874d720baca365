package tier_test

import (
	"encoding/json"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestTheContractOnNetns(t *testing.T) { testContract(t, "netns") }
func TestTheContractOnSim(t *testing.T)   { testContract(t, "sim") }

// contract does once to each kind of thing what a substrate must be able to. Each step lasts long enough for some probes.
func contract(s *scenarios.Script) {
	step := func(text string, body func()) *scenarios.Step {
		return s.Together(text, func() {
			body()
			s.Wait(300 * time.Millisecond)
		})
	}
	a, b := s.Node("a"), s.Node("b")
	s.Zone("east", a)
	pods, udp := s.Pods("app", 1, scenarios.On(a)), scenarios.Only(timeline.Unconnected)
	app := s.Service("app", scenarios.Type(timeline.NodePort), scenarios.TCP(80).To(pods))
	closed, killed, far := s.Pod("closed", a), s.Pod("killed", a, scenarios.WithLabels("old=1")), s.Pod("far", b)
	client := s.Pod("client", a)
	s.Hold(s.Outside(a), app.NodePort(a), scenarios.Only(timeline.New))
	s.Hold(a, s.Direct(far, scenarios.UDP(7001)), udp)
	toClosed := s.Hold(client, s.Direct(closed, scenarios.TCP(7002)), scenarios.Only(timeline.New))
	toKilled := s.Hold(client, s.Direct(killed, scenarios.UDP(7003)), udp)
	toFar := s.Hold(client, s.Direct(far, scenarios.UDP(7004)), udp)

	step("label", func() {
		s.RelabelNodes("pool=blue", a)
		s.Relabel("new=1", killed)
	})
	step("hold", func() {
		s.HoldEvents(scenarios.Resource("endpointslices"), a)
		pods.Grow(1, scenarios.On(a))
	})
	step("release", func() { s.ReleaseEvents(scenarios.Resource("endpointslices"), a) })
	step("crash", func() { s.Crash(a) })
	step("partition", func() { s.Partition(b) }).MustBreak(toFar)
	step("heal", func() { s.Heal(b) })
	step("close", func() { s.ClosePod(closed) }).MustBreak(toClosed)
	step("kill", func() { s.KillPod(killed) }).MustBreak(toKilled)
	step("remove", func() { s.RemoveNode(b) })
}

func testContract(t *testing.T, tier string) {
	r := played{T: t}
	sc := scenarios.New("service/contract", "What every tier does.", func(s *scenarios.Script) {
		contract(s)
		s.Check("keep the history", func(h *history.History) []history.Violation {
			r.h = h
			return nil
		})
	})
	e, err := engine.New(t.Context(), engine.Options{Tier: tier, Out: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	}()
	result, err := e.Run(t.Context(), engine.Case{Name: sc.Name(), Scenario: sc}, func(int, string) {})
	if err != nil || result.Verdict != reports.Pass {
		t.Fatalf("%v, %+v", err, result)
	}
	r.checkHosts()
	r.checkObjects()
	r.checkPackets()
	r.checkProcesses()
	if !slices.ContainsFunc(result.Files.Evidence, func(file string) bool { return path.Base(file) == "target-a.log" }) {
		t.Errorf("the evidence %v has no log of node a", result.Files.Evidence)
	}
}

type played struct {
	*testing.T
	h *history.History
}

func (r played) step(text string) history.Step {
	return r.h.Steps[slices.IndexFunc(r.h.Steps, func(s history.Step) bool { return s.Text == text })]
}

func (r played) checkHosts() {
	owners := map[netip.Addr]string{}
	for _, host := range r.h.Hosts {
		if len(host.Addrs) != 1 || owners[host.Addrs[0]] != "" {
			r.Fatalf("%s has the addresses %v, beside %v", host.Name, host.Addrs, owners)
		}
		owners[host.Addrs[0]] = host.Name
	}
	if pod := object[corev1.Pod](r, "Pod", "far", "label"); pod.Spec.NodeName != "b" || owners[netip.MustParseAddr(pod.Status.PodIP)] != "far" {
		r.Errorf("the Pod far is on %s with the address %s", pod.Spec.NodeName, pod.Status.PodIP)
	}
}

// object returns an object as it was at the end of a step, or nil.
func object[T any](r played, kind, name, step string) (found *T) {
	for _, o := range r.h.Objects {
		if o.Kind != kind || o.Name != name || o.At > r.step(step).End {
			continue
		}
		found = nil
		if !o.Deleted {
			found = new(T)
			if err := json.Unmarshal(o.Body, found); err != nil {
				r.Fatal(err)
			}
		}
	}
	return found
}

func (r played) checkObjects() {
	if !slices.IsSortedFunc(r.h.Objects, func(a, b history.Object) int { return int(a.At - b.At) }) {
		r.Error("the versions of objects are not in order")
	}
	if labels := object[corev1.Node](r, "Node", "a", r.h.Steps[0].Text).Labels; labels[corev1.LabelTopologyZone] != "east" {
		r.Errorf("node a begins with the labels %v", labels)
	}
	if labels := object[corev1.Node](r, "Node", "a", "label").Labels; labels["pool"] != "blue" || labels[corev1.LabelTopologyZone] != "" || labels[corev1.LabelHostname] != "a" {
		r.Errorf("node a was relabelled to %v", labels)
	}
	if labels := object[corev1.Pod](r, "Pod", "killed", "label").Labels; !maps.Equal(labels, map[string]string{"new": "1"}) {
		r.Errorf("a pod was relabelled to %v", labels)
	}
	if object[corev1.Pod](r, "Pod", "closed", "kill") == nil || object[corev1.Pod](r, "Pod", "killed", "kill") != nil {
		r.Error("a closed pod must keep its object, and a killed one must not")
	}
	if object[corev1.Node](r, "Node", "b", "remove") != nil || object[corev1.Pod](r, "Pod", "far", "remove") != nil {
		r.Error("a removed node has left objects")
	}
}

// seen lists the outcomes of the probes to a port that were sent in the second half of a step's wait, or the pods that answered.
func (r played) seen(port uint16, step string) string {
	flow := r.h.Flows[slices.IndexFunc(r.h.Flows, func(f history.Flow) bool { return !f.Canary && f.To.Port == port })]
	s, outcomes := r.step(step), map[string]bool{}
	for _, p := range flow.Probes {
		switch {
		case p.Sent < s.Applied-150*time.Millisecond || p.Sent > s.End || p.Done > s.End && p.Outcome == history.Answered:
		case p.Outcome == history.Answered:
			outcomes[p.Arrivals[0].Pod] = true
		case p.Outcome == history.Refused && flow.To.Protocol == timeline.TCP:
			outcomes["refused"] = true
		default:
			outcomes["silence"] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(outcomes)), " ")
}

func (r played) checkPackets() {
	for _, test := range []struct {
		port       uint16
		step, want string
	}{
		{7001, "label", "far"}, {7002, "label", "closed"}, {7003, "label", "killed"}, {7004, "label", "far"},
		{80, "hold", "app-1"}, {80, "release", "app-1 app-2"},
		{7004, "partition", "silence"}, {7003, "partition", "killed"}, {7004, "heal", "far"},
		{7002, "close", "refused"}, {7003, "kill", "silence"},
	} {
		if got := r.seen(test.port, test.step); got != test.want {
			r.Errorf("in the step %q, probes to port %d met %q, want %q", test.step, test.port, got, test.want)
		}
	}
}

func (r played) checkProcesses() {
	var onA []history.Process
	for _, p := range r.h.Processes {
		if p.Exit != "" || p.Node == "b" && p.End > r.step("remove").End {
			r.Errorf("a process ended as %+v", p)
		}
		if p.Node == "a" {
			onA = append(onA, p)
		}
	}
	crash := r.step("crash")
	if len(onA) != 2 || onA[0].End < crash.Start || onA[1].Start < onA[0].End || onA[1].Start > crash.Applied || onA[1].End != history.Never {
		r.Errorf("node a crashed during %+v, and ran %+v", crash, onA)
	}
}
