package timeline_test

import (
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
)

func TestMistakesWithControllersAndInterruptionsAreNamed(t *testing.T) {
	controller := timeline.PolicyController.Host()
	for want, mistake := range map[string]timeline.Action{
		"cannot be partitioned":           {Partition: &timeline.Switch{Node: controller, On: true}},
		"has one build":                   {Start: &timeline.Start{Node: controller, Build: timeline.To}},
		"ends with its target stopped":    {Stop: &timeline.Stop{Node: controller}},
		`no node named "throughline-gate`: {Stop: &timeline.Stop{Node: timeline.GatewayController.Host()}},
		"the same step must restart it":   {Interrupt: &timeline.Interrupt{Node: "a", Write: 1}},
		"counts writes from 1":            {Interrupt: &timeline.Interrupt{Node: "a", Fail: true}},
		`no pod named "b"`:                {LabelPod: &timeline.PodLabels{Pod: "b"}},
	} {
		to := timeline.Destination{Via: timeline.Direct, Pod: "web", Family: timeline.IPv4, Protocol: timeline.TCP, Port: 80}
		line := timeline.Timeline{
			Version: timeline.Version, Name: "policy/mistake", Nodes: []string{"a"}, Controllers: []timeline.Controller{timeline.PolicyController},
			Setup: []timeline.Action{{AddPod: &timeline.Pod{Name: "web", Node: "a"}}},
			Steps: []timeline.Step{{Do: []timeline.Action{{StartFlows: []timeline.Flow{{Name: "f", From: "a", To: to, Mode: timeline.New}}}, mistake}}},
		}
		if err := line.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("wanted an error with %q, got %v", want, err)
		}
	}
}
