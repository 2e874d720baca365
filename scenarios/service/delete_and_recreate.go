package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/delete-and-recreate",
		"A deleted Service takes no new connection, and works again when it is recreated.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app, kit.NewOnly)
			s.Hold(s.Outside(b), app.NodePort(b), kit.NewOnly)
			s.Hold(s.Client(a), app.ClusterIP().Ports(kit.Web), kit.HeldOnly)
			app.Delete()
			app.Create()
		})
}
