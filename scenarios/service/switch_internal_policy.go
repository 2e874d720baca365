package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/switch-internal-policy",
		"The internal policy can change under held flows, and those on the node's own backends stay.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 4))
			s.Hold(s.Client(a), app)
			app.Edit(scenarios.InternalPolicy(scenarios.Local))
			app.Edit(scenarios.InternalPolicy(scenarios.Cluster))
		})
}
