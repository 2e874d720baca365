package world

import (
	"encoding/json"
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
)

func TestATierIsSparedOnlyWhatItLacks(t *testing.T) {
	cut := timeline.Action{Partition: &timeline.Switch{Node: "a", On: true}}
	healed := timeline.Action{Partition: &timeline.Switch{Node: "a"}}
	start := timeline.Action{Start: &timeline.Start{Node: "a"}}
	for _, test := range []struct {
		ability      Ability
		needs, spare []timeline.Action
	}{
		{PathMTU, []timeline.Action{{AddPod: &timeline.Pod{MTU: 1280}}}, []timeline.Action{{AddPod: &timeline.Pod{}}}},
		{ChosenAddresses, []timeline.Action{{AddPod: &timeline.Pod{AddressOf: "old"}}}, []timeline.Action{{AddPod: &timeline.Pod{}}}},
		{DeletedPods, []timeline.Action{{DeletePod: "p"}}, []timeline.Action{{KillPod: "p"}}},
		{MalformedPackets, []timeline.Action{{StartFlows: []timeline.Flow{{Mode: timeline.Malformed}}}}, []timeline.Action{{StartFlows: []timeline.Flow{{Mode: timeline.New}}}}},
		{NoKubelet, []timeline.Action{cut, start}, []timeline.Action{cut, {Stop: &timeline.Stop{Node: "a", Kill: true}}, healed, start}},
		{NoKubelet, []timeline.Action{{PutNode: &timeline.NodeState{Name: "a", NotReady: true}}, start}, []timeline.Action{{PutNode: &timeline.NodeState{Name: "a"}}, start}},
		{BareObjects, []timeline.Action{{Apply: json.RawMessage(`{"kind": "Node"}`)}}, []timeline.Action{{Apply: json.RawMessage(`{"kind": "Namespace"}`)}}},
		{EmptyDeletion, []timeline.Action{{Delete: &timeline.ObjectRef{Kind: "Namespace"}}}, []timeline.Action{{Delete: &timeline.ObjectRef{Kind: "Gateway"}}}},
		{NodeGates, []timeline.Action{{Relist: &timeline.Events{Node: "a"}}}, []timeline.Action{{Outage: &timeline.Switch{Node: timeline.GatewayController.Host()}}}},
		{Inspections, []timeline.Action{{Inspect: &timeline.Inspect{}}}, nil},
		{InterruptedWrites, []timeline.Action{{Interrupt: &timeline.Interrupt{}}}, nil},
	} {
		limits := Limits{Lacks: map[Ability]string{test.ability: "it cannot"}}
		needs := &timeline.Timeline{Nodes: []string{"a"}, Steps: []timeline.Step{{Do: test.needs}}}
		spare := &timeline.Timeline{Nodes: []string{"a"}, Steps: []timeline.Step{{Do: test.spare}}}
		if limits.Unsupported(needs) != "it cannot" || limits.Unsupported(spare) != "" || (Limits{}).Unsupported(needs) != "" {
			t.Errorf("without %s, a tier says %q to what needs it, and %q to what does not", test.ability, limits.Unsupported(needs), limits.Unsupported(spare))
		}
	}
}

func TestPodsAreCountedByNode(t *testing.T) {
	on := func(node string) timeline.Action { return timeline.Action{AddPod: &timeline.Pod{Node: node}} }
	limits, nodes := Limits{PodsPerNode: 1}, []string{"a", "b"}
	if reason := limits.Unsupported(&timeline.Timeline{Nodes: nodes, Setup: []timeline.Action{on("a"), on("b")}}); reason != "" {
		t.Errorf("one pod on each node: %s", reason)
	}
	if limits.Unsupported(&timeline.Timeline{Nodes: nodes, Setup: []timeline.Action{on("b"), on("b")}}) == "" {
		t.Error("two pods fit where there is room for one")
	}
}
