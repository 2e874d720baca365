package slices

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("slices/conditions-unstated",
		"An endpoint that states no conditions is ready.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods))
			pods.Set(timeline.Unstated, pods.Pod(0), pods.Pod(1))
		})
}
