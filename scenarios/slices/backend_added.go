package slices

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("slices/backend-added",
		"A new backend gets its share of new connections, and no held flow moves.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods))
			pods.Grow(2)
		})
}
