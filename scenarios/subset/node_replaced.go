package subset

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("subset/node-replaced",
		"In a cluster of three, a node joins, and another is cordoned, drained of its pod and stopped, with no loss beyond the drain's own.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			nodes := cloud.Zone("a", 2)
			pods := s.Pods("app", 2)
			evicted := pods.All(nodes[1])
			s.Hold(cloud.Client(), s.App(pods, kit.LoadBalancer).LoadBalancer(), many)
			joined := cloud.Join("a", 1)
			cloud.Drain(nodes[1])
			pods.Grow(1, scenarios.On(joined...))
			pods.Set(timeline.Terminating, evicted...)
			pods.Remove(evicted...)
			cloud.AwaitDrain()
			s.RemoveNode(nodes[1])
		})
}
