package subset

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/balancer-fails-over",
		"Flows keep their node and backend when they move to a second balancer that has never seen them, and back.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			cloud.Zone("a", 3)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 3), kit.LoadBalancer).LoadBalancer(), many)
			cloud.Failover()
			cloud.Failover()
		})
}
