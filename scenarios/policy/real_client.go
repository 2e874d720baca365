package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("policy/real-client",
		"Policy sees the client behind a node port, even where the backend sees its own node, which it must let in.",
		func(s *kit.Script) {
			s.Requires(timeline.FeaturePolicyClient)
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 2, scenarios.On(a), scenarios.WithLabels("app=server")), kit.NodePort)
			friend, stranger := s.Pod("friend", b, scenarios.WithLabels("role=friend")), s.Pod("stranger", b)
			partner, outsider := s.Outside(a), s.Outside(a)
			s.NetworkPolicy("app", "app=server", scenarios.AllowIngress(scenarios.Peers("role=friend"), scenarios.Addresses(partner)), scenarios.DenyEgress())
			for _, client := range []scenarios.Host{friend, stranger, partner, outsider, a, b} {
				s.Hold(client, app.NodePort(a), few)
			}
		})
}
