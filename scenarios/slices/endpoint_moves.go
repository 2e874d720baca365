package slices

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("slices/endpoint-moves",
		"An endpoint that moves from one slice to another, and is in both meanwhile, keeps its flows.",
		func(s *kit.Script) {
			a := s.Node("a")
			one, two := s.Pods("one", 2), s.Pods("two", 1)
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(one, two), kit.DNS.To(one, two)), scenarios.Count(6))
			moving := one.Pod(0)
			two.Set(timeline.Ready, moving)
			one.Remove(moving)
		})
}
