package subset

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/zone-added-and-lost",
		"A new zone takes its share with no more evictions than that forces, and its loss breaks only the flows that went through it.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			first := cloud.Zone("a", 6)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 6, scenarios.On(first...)), kit.LoadBalancer).LoadBalancer(), many)
			second := cloud.Join("b", 3)
			cloud.AwaitDrain()
			s.Together("lose zone b", func() {
				for _, node := range second {
					s.RemoveNode(node)
				}
			})
		})
}
