package slices

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("slices/terminating-local",
		"With the Local policy, a node's only backend keeps serving while it terminates, though other nodes have ready ones.",
		func(s *kit.Script) {
			s.Reported("cilium#23744")
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 2)
			app := s.App(pods, kit.NodePort, scenarios.ExternalPolicy(scenarios.Local))
			s.Hold(s.Outside(a), app.NodePort(a))
			pods.Set(timeline.Terminating, pods.All(a)...)
			pods.Set(timeline.Stopping, pods.All(a)...)
		})
}
