package subset

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/sixty-nodes",
		"Among 60 nodes at a limit of 24, a third zone and a wave of drains break only the flows of the members that they displace.",
		func(s *kit.Script) {
			s.Label("large")
			s.Deadline(3 * time.Minute)
			cloud := s.Cloud(shortDrain)
			a := cloud.Zone("a", 25)
			cloud.Zone("b", 25)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 4), kit.LoadBalancer, scenarios.Internal()).LoadBalancer(), scenarios.Count(16))
			cloud.Join("c", 10)
			cloud.Drain(a[:15]...)
			cloud.AwaitDrain()
		})
}
