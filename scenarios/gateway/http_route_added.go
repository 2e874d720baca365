package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/http-route-added",
		"A new route's requests go from 404 straight to its backend, and those of other routes notice nothing.",
		func(s *kit.Script) {
			a := s.Node("a")
			shop, blog := s.Service("shop", kit.Web.To(s.Pods("shop", 1))).Backend(80), s.Service("blog", kit.Web.To(s.Pods("blog", 1))).Backend(80)
			edge := s.Gateway("edge", scenarios.HTTPListener(80))
			edge.HTTPRoute("shop", scenarios.Hostnames("shop.test"), scenarios.Forward(shop))
			s.Hold(s.Client(a), edge.Requests(80, "shop.test/", "blog.test/"))
			edge.HTTPRoute("blog", scenarios.Hostnames("blog.test"), scenarios.Forward(blog)).Delete()
		})
}
