package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/switch-external-ip",
		"An external IP can be removed and added again, while flows to the ClusterIP stay.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), scenarios.ExternalIP(true))
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.ExternalIP(), kit.NewOnly)
			app.Edit(scenarios.ExternalIP(false))
			app.Edit(scenarios.ExternalIP(true))
		})
}
