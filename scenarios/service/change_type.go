package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("service/change-type",
		"A Service's type can change, which opens and closes its ways in, while flows to its ClusterIP stay.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.LoadBalancer)
			outside := s.Outside(b)
			s.Hold(s.Client(a), app)
			s.Hold(outside, app.NodePort(b), kit.NewOnly)
			s.Hold(outside, app.LoadBalancer(), kit.NewOnly)
			app.Edit(kit.NodePort)
			app.Edit(scenarios.Type(timeline.ClusterIP))
			app.Edit(kit.LoadBalancer)
		})
}
