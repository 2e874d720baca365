package subset

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/node-joins",
		"A node that joins a full subset evicts nobody, even where it makes its zone the largest.",
		func(s *kit.Script) {
			cloud := s.Cloud(shortDrain)
			cloud.Zone("a", 4)
			cloud.Zone("b", 4)
			app := s.App(s.Pods("app", 7), kit.LoadBalancer) // seven places, which two zones cannot share evenly
			s.Hold(cloud.Client(), app.LoadBalancer(), many)
			cloud.Join("a", 1)
			cloud.AwaitDrain()
		})
}
