package subset

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/node-fails",
		"The health check steers around a node that has failed, its place is filled once it is deleted, and only its own flows break.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			nodes := cloud.Zone("a", 3)
			app := s.App(s.Pods("app", 2, scenarios.On(nodes[1:]...)), kit.LoadBalancer)
			s.Hold(cloud.Client(), app.LoadBalancer(), many)
			cloud.Join("a", 1)
			s.Partition(nodes[0])
			cloud.NotReady(nodes[0])
			s.RemoveNode(nodes[0])
		})
}
