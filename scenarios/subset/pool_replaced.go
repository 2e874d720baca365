package subset

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/pool-replaced",
		"When a whole node pool is replaced, the subset is never empty and fills up again, and connections last through the drain.",
		func(s *kit.Script) {
			s.Reported("ingress-gce#2650")
			cloud := s.Cloud(longDrain)
			old := cloud.Zone("a", 3)
			pods := s.Pods("app", 3)
			s.Hold(cloud.Client(), s.App(pods, kit.LoadBalancer).LoadBalancer(), many)
			fresh := cloud.Join("a", 4)
			cloud.Drain(old...)
			s.Together("move the pods to the new pool", func() {
				pods.Grow(3, scenarios.On(fresh...))
				pods.Remove(pods.All(old...)...)
			})
			s.Together("remove the old pool", func() {
				for _, node := range old {
					s.RemoveNode(node)
				}
			})
		})
}
