package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/behind-policy",
		"A Gateway is no way around a NetworkPolicy: its requests reach a backend only once a policy lets them in.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			// A pod cannot shut out its own node, which may stand in for the Gateway.
			pods := s.Pods("web", 2, scenarios.On(b), scenarios.WithLabels("app=web"))
			edge := s.Gateway("edge", scenarios.HTTPListener(80))
			edge.HTTPRoute("web", scenarios.Forward(s.Service("web", kit.Web.To(pods).Target(8080)).Backend(80)))
			policy := s.NetworkPolicy("web", "app=web", scenarios.AllowIngress(scenarios.TCP(9090)))
			s.Hold(s.Client(a), edge, kit.NewOnly)
			policy.Edit("app=web", scenarios.AllowIngress(scenarios.TCP(8080)))
		})
}
