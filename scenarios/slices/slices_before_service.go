package slices

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("slices/slices-before-service",
		"Slices that arrive before their Service are used once it does.",
		func(s *kit.Script) {
			a := s.Node("a")
			client := s.Client(a)
			s.Hold(client, s.Service("other", kit.Web.To(s.Pods("other", 2))))
			s.HoldEvents(scenarios.Resource("services"), a)
			s.Hold(client, s.App(s.Pods("app", 3)))
			s.ReleaseEvents(scenarios.Resource("services"), a)
		})
}
