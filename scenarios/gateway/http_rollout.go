package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/http-rollout",
		"Under steady requests, a route moves from one backend to another by its weights, and no request fails.",
		func(s *kit.Script) {
			a := s.Node("a")
			old, next := s.Service("old", kit.Web.To(s.Pods("old", 2))).Backend(80), s.Service("next", kit.Web.To(s.Pods("next", 2))).Backend(80)
			edge := s.Gateway("edge", scenarios.HTTPListener(80))
			route := edge.HTTPRoute("shop", scenarios.Forward(old))
			s.Hold(s.Client(a), edge.Requests(80, "shop.test/"))
			route.Set(scenarios.Forward(old.Weight(1), next.Weight(1)))
			route.Set(scenarios.Forward(old.Weight(0), next.Weight(1)))
			route.Set(scenarios.Forward(next))
		})
}
