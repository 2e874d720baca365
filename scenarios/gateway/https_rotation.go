package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/https-rotation",
		"After a Secret gets a new certificate, new connections are shown that, and neither they nor the held ones fail.",
		func(s *kit.Script) {
			a := s.Node("a")
			shop, blog := s.Secret("shop", "shop.test"), s.Secret("blog", "blog.test")
			edge := s.Gateway("edge", scenarios.HTTPSListener(443, shop).Named("shop"), scenarios.HTTPSListener(443, blog).Named("blog"))
			edge.HTTPRoute("web", scenarios.Forward(service(s, "default", "web").Backend(80)))
			s.Hold(s.Client(a), edge)
			shop.Rotate()
			blog.Rotate()
		})
}
