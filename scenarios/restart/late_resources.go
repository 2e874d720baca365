package restart

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("restart/late-resources",
		"A target that starts with slices but no Services, or the other way round, prunes nothing until it has both.",
		func(s *kit.Script) {
			s.Reported("cilium#26944")
			a := s.Node("a")
			s.Hold(s.Client(a), s.App(s.Pods("app", 3)))
			for _, late := range []scenarios.Events{scenarios.Resource("services"), scenarios.Resource("endpointslices")} {
				s.HoldEvents(late, a)
				s.Crash(a)
				s.Wait(kit.Temptation)
				s.ReleaseEvents(late, a)
			}
		})
}
