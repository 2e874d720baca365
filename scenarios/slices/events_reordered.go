package slices

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("slices/events-reordered",
		"Changes to two slices lead to the same state when they arrive in the other order.",
		func(s *kit.Script) {
			a := s.Node("a")
			one, two := s.Pods("one", 2), s.Pods("two", 2)
			app := s.Service("app", kit.Web.To(one, two), kit.DNS.To(one, two))
			s.Hold(s.Client(a), app)
			s.HoldEvents(app.Slices(), a)
			one.Replace()
			two.Remove(two.Pod(0))
			s.ReleaseEvents(app.Slices(two, one), a)
		})
}
