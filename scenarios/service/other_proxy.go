package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/other-proxy",
		"A Service that is handed to another proxy by label stops taking new connections, until it is handed back.",
		func(s *kit.Script) {
			const proxyName = "service.kubernetes.io/service-proxy-name"
			a := s.Node("a")
			app := s.App(s.Pods("app", 3))
			s.Hold(s.Client(a), app, kit.NewOnly)
			app.Edit(scenarios.Labelled(proxyName, "another"))
			app.Edit(scenarios.Labelled(proxyName, ""))
		})
}
