package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/add-and-remove-port",
		"Adding a port and removing it leave flows on the other ports alone.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			app, extra := s.App(pods), scenarios.TCP(443).To(pods)
			client := s.Client(a)
			s.Hold(client, app)
			s.Hold(client, app.ClusterIP().Ports(extra), kit.NewOnly)
			app.Edit(extra)
			app.Drop(extra)
		})
}
