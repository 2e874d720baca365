package service

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/change-node-port",
		"A node port that is changed closes, and the new one opens.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods, outside := s.Pods("app", 2), s.Outside(a)
			app := s.Service("app", kit.NodePort, kit.Web.NodePort(30080).To(pods))
			s.Hold(outside, app.NodePort(a), kit.NewOnly)
			app.Edit(kit.Web.NodePort(30081).To(pods))
			s.Hold(outside, app.NodePort(a), kit.NewOnly)
			s.Service("heir", kit.NodePort, kit.Web.NodePort(30080).To(s.Pods("heir", 2)))
		})
}
