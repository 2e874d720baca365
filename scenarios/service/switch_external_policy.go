package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/switch-external-policy",
		"The external policy can change under held flows, and those on the node's own backends stay.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 4), kit.NodePort)
			s.Hold(s.Outside(a), app.NodePort(a))
			s.Hold(s.Client(b), app, scenarios.Count(1))
			app.Edit(scenarios.ExternalPolicy(scenarios.Local))
			app.Edit(scenarios.ExternalPolicy(scenarios.Cluster))
		})
}
