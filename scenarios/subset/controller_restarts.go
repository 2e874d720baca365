package subset

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("subset/controller-restarts",
		"A controller that restarts at rest writes nothing, and one that restarts with operations in flight finishes the change without repeating any.",
		func(s *kit.Script) {
			cloud := s.Cloud(longDrain)
			nodes := cloud.Zone("a", 5)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 3), kit.LoadBalancer).LoadBalancer(), many)
			cloud.CrashController()
			cloud.Misbehave(timeline.CloudFaults{Stalled: true})
			cloud.Drain(nodes[:3]...)
			cloud.CrashController()
			cloud.Recover()
			cloud.KillController()
			cloud.Restore(nodes[:3]...)
			cloud.StartController()
		})
}
