package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/escaped-slash",
		"An escaped slash does not end a path segment, so /cart%2Fx does not match the prefix /cart.",
		func(s *kit.Script) {
			a := s.Node("a")
			to := func(name string) scenarios.Rule {
				return scenarios.Forward(s.Service(name, kit.Web.To(s.Pods(name, 1))).Backend(80))
			}
			edge := s.Gateway("edge", scenarios.HTTPListener(80))
			edge.HTTPRoute("shop", to("cart").Prefix("/cart"), to("rest").Prefix("/"))
			s.Hold(s.Client(a), edge.Requests(80, "shop.test/cart/x", "shop.test/cart%2Fx", "shop.test/cart/x%2Fy"), scenarios.Only(timeline.Held))
		})
}
