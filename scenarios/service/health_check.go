package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/health-check",
		"The health-check port says whether its node has a ready backend.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 2, scenarios.On(a))
			app := s.App(pods, kit.LoadBalancer, scenarios.ExternalPolicy(scenarios.Local))
			balancer := s.Outside(a)
			s.Hold(balancer, app.HealthCheck(a))
			s.Hold(balancer, app.HealthCheck(b))
			s.Hold(balancer, app.LoadBalancer(), scenarios.Count(1))
			s.Endure()
			pods.Grow(1, scenarios.On(b))
			pods.Set(timeline.Terminating, pods.All(a)...)
			app.Edit(scenarios.ExternalPolicy(scenarios.Cluster))
		})

	kit.One("service/health-check-lost-family",
		"In a family that its Service has lost, the health-check port may still answer, but never says 200 on a node with no ready backend.",
		func(s *kit.Script) {
			s.Families(timeline.IPv4, timeline.IPv6)
			a := s.Node("a")
			pods := s.Pods("app", 1)
			app := s.App(pods, kit.LoadBalancer, scenarios.ExternalPolicy(scenarios.Local))
			s.Hold(s.Outside(a), app.HealthCheck(a).Family(timeline.IPv6))
			app.Edit(scenarios.IPFamilies(timeline.IPv4))
			pods.Set(timeline.Terminating, pods.All(a)...)
		})
}
