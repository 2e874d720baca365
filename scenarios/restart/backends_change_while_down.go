package restart

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("restart/backends-change-while-down",
		"Backends that were replaced while the target was down are followed when it starts, and flows on the others stay.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods), scenarios.Count(6))
			s.Kill(a)
			pods.Grow(1)
			pods.Remove(pods.Pod(0))
			s.Start(a)
		})
}
