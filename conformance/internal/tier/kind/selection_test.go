package kind

import (
	"slices"
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
)

func TestKubernetesWritesTheSlicesThatItCan(t *testing.T) {
	for scenario, want := range map[string]bool{
		"upgrade/rolling":               true,
		"slices/terminating":            true,
		"slices/unready":                true,
		"slices/backend-replaced":       true,
		"subset/node-replaced":          true,
		"slices/conditions-unstated":    false,
		"slices/many-slices":            false,
		"slices/slices-outlive-service": false,
		"service/change-target-port":    false,
		"service/host-network":          false,
		"service/partition":             false,
	} {
		if got := newSelection(timelineOf(t, scenario)).selected["app"]; got != want {
			t.Errorf("%s: selected is %v, want %v", scenario, got, want)
		}
	}
}

func TestNoPodComesBackFromTerminating(t *testing.T) {
	ports := []timeline.Port{{Name: "web", Protocol: timeline.TCP, Port: 80}}
	selected := func(states ...timeline.State) bool {
		line := &timeline.Timeline{}
		for _, state := range states {
			line.Steps = append(line.Steps, timeline.Step{Do: []timeline.Action{{PutSlice: &timeline.Slice{
				Name: "s", Service: "app", Family: timeline.IPv4, Ports: ports, Endpoints: []timeline.Endpoint{{Pod: "p", State: state}},
			}}}})
		}
		line.Steps[0].Do = append([]timeline.Action{
			{AddPod: &timeline.Pod{Name: "p", Node: "a"}},
			{PutService: &timeline.Service{Name: "app", Families: []timeline.Family{timeline.IPv4}, Ports: ports}},
		}, line.Steps[0].Do...)
		return newSelection(line).selected["app"]
	}
	if !selected(timeline.Ready, timeline.Unready, timeline.Ready, timeline.Terminating, timeline.Stopping) {
		t.Error("a pod's whole life is not left to Kubernetes")
	}
	if selected(timeline.Terminating, timeline.Ready) {
		t.Error("a deleted pod is to become ready again")
	}
}

func TestPodsDeclareOnlyTheirOwnPorts(t *testing.T) {
	line := timelineOf(t, "protocol/tcp-and-udp-on-one-port")
	s := newSelection(line)
	var protocols []timeline.Protocol
	for a := range line.Actions() {
		if a.AddPod == nil {
			continue
		}
		ports := s.portsOf(a.AddPod.Name)
		if len(ports) > 1 {
			t.Errorf("%s declares %v", a.AddPod.Name, ports)
		}
		for _, port := range ports {
			protocols = append(protocols, port.Protocol)
		}
	}
	if !slices.Contains(protocols, timeline.TCP) || !slices.Contains(protocols, timeline.UDP) {
		t.Errorf("the pods declare %v", protocols)
	}
}
