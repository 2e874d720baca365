package restart

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("restart/late-slices",
		"A target that starts with only some of a Service's slices prunes nothing until it has them all, whichever comes last.",
		func(s *kit.Script) {
			s.Reported("cilium#26944")
			s.Families(timeline.IPv4, timeline.IPv6)
			a := s.Node("a")
			one, two := s.Pods("one", 3), s.Pods("two", 3)
			app := s.Service("app", kit.Web.To(one, two), kit.DNS.To(one, two))
			s.Hold(s.Client(a), app)
			for _, late := range []*scenarios.Pods{two, one} {
				s.Kill(a)
				s.HoldEvents(app.Slices(late), a)
				late.Remove(late.Pod(0))
				s.Start(a)
				s.Wait(kit.Temptation)
				s.ReleaseEvents(app.Slices(late), a)
			}
		})
}
