package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/local-balancer-from-node",
		"Under the Local external policy, a node with no backend reaches the load balancer's address from its own namespace.",
		func(s *kit.Script) {
			s.Reported("kubernetes#131765")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.LoadBalancer, scenarios.ExternalPolicy(scenarios.Local), kit.Web.To(s.Pods("app", 2, scenarios.On(b))))
			s.Hold(a, app.LoadBalancer(), kit.NewOnly)
		})
}
