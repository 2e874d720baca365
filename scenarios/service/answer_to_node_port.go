package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/answer-to-node-port",
		"The answer to what a node has sent from the number of a node port goes to its sender, not to the Service.",
		func(s *kit.Script) {
			s.Reported("cilium#44348")
			s.Requires(timeline.FeatureAnySourcePort)
			a, b := s.Node("a"), s.Node("b")
			app, peer := s.App(s.Pods("app", 1, scenarios.On(a)), kit.NodePort), s.Pod("peer", b)
			s.Hold(s.Outside(a), app.NodePort(a), scenarios.Count(1))
			// The testbed hands out node ports downwards from 32700.
			s.Hold(a, s.Direct(peer, scenarios.TCP(9000), scenarios.UDP(9000)), scenarios.Only(timeline.Held), scenarios.Count(2), scenarios.FromPort(32699))
			s.Endure()
		})
}
