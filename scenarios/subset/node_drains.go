package subset

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("subset/node-drains",
		"A draining node gets no new flows, and keeps its connections until the drain runs out, in both families.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			nodes := cloud.Zone("a", 4)
			app := s.App(s.Pods("app", 3), kit.LoadBalancer, scenarios.IPFamilies(timeline.IPv4, timeline.IPv6))
			s.Hold(cloud.Client(), app.LoadBalancer())
			cloud.Drain(nodes[:2]...)
			cloud.AwaitDrain()
			cloud.Restore(nodes[:2]...)
		})
}
