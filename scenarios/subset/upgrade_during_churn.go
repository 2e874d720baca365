package subset

import (
	"time"

	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("subset/upgrade-during-churn",
		"Nodes upgrade and roll back while members change around them, and connections last, on draining nodes too.",
		func(s *kit.Script) {
			cloud := s.Cloud(longDrain)
			nodes := cloud.Zone("a", 4)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 3), kit.LoadBalancer).LoadBalancer(), many)
			cloud.Misbehave(timeline.CloudFaults{Delay: timeline.Duration(200 * time.Millisecond)})
			s.Together("drain two nodes, and upgrade all", func() {
				cloud.Drain(nodes[:2]...)
				s.Upgrade()
			})
			s.Together("restore them, and roll the others back", func() {
				cloud.Restore(nodes[:2]...)
				s.Downgrade(nodes[2:]...)
			})
		})
}
