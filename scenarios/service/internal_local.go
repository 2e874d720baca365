package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/internal-local",
		"With the Local internal policy, a pod reaches only its own node's backends, and none if there is none.",
		func(s *kit.Script) {
			a, b, c := s.Node("a"), s.Node("b"), s.Node("c")
			app := s.App(s.Pods("app", 4, scenarios.On(a, b)), kit.NodePort, scenarios.InternalPolicy(scenarios.Local))
			s.Hold(s.Client(a), app)
			s.Hold(s.Client(c), app, kit.NewOnly)
			s.Hold(s.Outside(c), app.NodePort(c), kit.NewOnly)
			s.Endure()
		})
}
