package subset

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/not-ready",
		"Nodes that turn NotReady but go on working stay members, and keep their flows.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			nodes := cloud.Zone("a", 4)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 3), kit.LoadBalancer).LoadBalancer(), many)
			cloud.NotReady(nodes[:2]...)
			cloud.AwaitDrain()
			cloud.Restore(nodes[:2]...)
		})
}
