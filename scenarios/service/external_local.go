package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/external-local",
		"With the Local external policy, outside clients reach only the node's own backends and keep their address, while pods reach all.",
		func(s *kit.Script) {
			a, b, c := s.Node("a"), s.Node("b"), s.Node("c")
			app := s.App(s.Pods("app", 4, scenarios.On(a, b)), kit.LoadBalancer, scenarios.ExternalPolicy(scenarios.Local))
			outside := s.Outside(a)
			s.Hold(outside, app.LoadBalancer())
			s.Hold(outside, app.NodePort(b), scenarios.Count(1))
			s.Hold(outside, app.NodePort(c), kit.NewOnly)
			s.Hold(s.Client(c), app.LoadBalancer(), kit.NewOnly)
			s.Endure()
		})
}
