package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/even-shares-from-outside",
		"Each ready backend gets between a third of and twice its share of the connections to a node port, on whichever node it is.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app, outside := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 4))), s.Outside(a)
			for range 3 {
				s.Hold(outside, app.NodePort(a), kit.NewOnly, scenarios.Sample(800))
			}
		})
}
