package service

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/affinity-everywhere",
		"Affinity holds on every way in, under each policy.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.LoadBalancer, scenarios.ExternalIP(true), scenarios.Affinity(time.Hour), kit.Web.To(s.Pods("app", 6)))
			outside := s.Outside(a)
			for _, way := range []scenarios.Frontend{app.NodePort(a), app.LoadBalancer(), app.ExternalIP()} {
				s.Hold(outside, way, kit.NewOnly)
				s.Hold(s.Client(a), way, kit.NewOnly)
			}
			s.Hold(a, app, kit.NewOnly)
			app.Edit(scenarios.ExternalPolicy(scenarios.Local), scenarios.InternalPolicy(scenarios.Local))
		})
}
