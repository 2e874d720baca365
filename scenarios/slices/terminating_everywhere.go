package slices

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("slices/terminating-everywhere",
		"On every way in and under each policy, terminating backends take new connections only while none is ready.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 4)
			app := s.Service("app", kit.LoadBalancer, scenarios.ExternalIP(true), kit.Web.To(pods))
			outside := s.Outside(a)
			for _, way := range []scenarios.Frontend{app.NodePort(a), app.LoadBalancer(), app.ExternalIP()} {
				s.Hold(outside, way, kit.NewOnly)
			}
			s.Hold(s.Client(a), app, kit.NewOnly)
			pods.Set(timeline.Terminating, pods.All(a)...)
			app.Edit(scenarios.ExternalPolicy(scenarios.Local), scenarios.InternalPolicy(scenarios.Local))
			pods.Set(timeline.Terminating, pods.All()...)
			app.Edit(scenarios.ExternalPolicy(scenarios.Cluster), scenarios.InternalPolicy(scenarios.Cluster))
		})
}
