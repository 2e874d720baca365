package subset

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/uneven-zones",
		"Zones of 240, 1 and 1 nodes have 22, 1 and 1 members, and a second node in a small zone evicts one. Of the 240, 218 are only Node objects.",
		func(s *kit.Script) {
			s.Label("large")
			s.Deadline(2 * time.Minute)
			cloud := s.Cloud(shortDrain)
			cloud.Zone("a", 22)
			cloud.Zone("b", 1)
			cloud.Zone("c", 1)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 3), kit.LoadBalancer, scenarios.Internal()).LoadBalancer(), many)
			cloud.Pad("a", 218)
			cloud.Join("b", 1)
			cloud.AwaitDrain()
		})
}
