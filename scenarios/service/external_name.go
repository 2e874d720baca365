package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("service/external-name",
		"A Service that becomes an ExternalName gives up its address and node ports, and serves again once it changes back.",
		func(s *kit.Script) {
			a := s.Node("a")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2)))
			s.Hold(s.Client(a), app, kit.NewOnly)
			s.Hold(s.Outside(a), app.NodePort(a), kit.NewOnly)
			app.Edit(scenarios.Type(timeline.ExternalName))
			app.Edit(kit.NodePort)
		})
}
