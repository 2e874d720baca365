package subset

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/switch-policy",
		"Under the Local policy the members are the nodes with pods and follow them, and under Cluster they are a subset of all again.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			nodes := cloud.Zone("a", 4)
			pods := s.Pods("app", 2, scenarios.On(nodes[:2]...))
			app := s.App(pods, kit.LoadBalancer, scenarios.Internal())
			s.Hold(cloud.Client(), app.LoadBalancer(), many)
			app.Edit(scenarios.ExternalPolicy(scenarios.Local))
			s.Together("move the pods to the other nodes", func() {
				pods.Grow(2, scenarios.On(nodes[2:]...))
				pods.Remove(pods.All(nodes[:2]...)...)
			})
			cloud.AwaitDrain()
			app.Edit(scenarios.ExternalPolicy(scenarios.Cluster))
		})
}
