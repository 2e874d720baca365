package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/relabel",
		"A change to a Service's labels moves no flow.",
		func(s *kit.Script) {
			a := s.Node("a")
			app := s.App(s.Pods("app", 3))
			s.Hold(s.Client(a), app)
			app.Edit(scenarios.Labelled("team", "network"))
		})
}
