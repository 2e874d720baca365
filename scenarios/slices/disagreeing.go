package slices

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("slices/disagreeing",
		"While two slices disagree about an endpoint, the others serve on, and it takes connections again once they agree.",
		func(s *kit.Script) {
			a := s.Node("a")
			one, two := s.Pods("one", 2), s.Pods("two", 1)
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(one, two)))
			two.Set(timeline.Unready, one.Pod(0))
			two.Remove(one.Pod(0))
		})
}
