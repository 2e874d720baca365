package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/tls-passthrough",
		"A TLS listener sends each connection to the backends of its server name, unopened, and a route's move breaks no other.",
		func(s *kit.Script) {
			a := s.Node("a")
			shop, blog := service(s, "default", "shop").Backend(80), service(s, "default", "blog").Backend(80)
			edge := s.Gateway("edge", scenarios.TLSListener(8443))
			edge.TLSRoute("shop", scenarios.Hostnames("shop.test"), scenarios.Forward(shop))
			route := edge.TLSRoute("blog", scenarios.Hostnames("blog.test"), scenarios.Forward(blog))
			s.Hold(s.Client(a), edge.Ports(scenarios.TLS(8443, "shop.test"), scenarios.TLS(8443, "blog.test"), scenarios.TLS(8443, "other.test")), few)
			route.Set(scenarios.Hostnames("blog.test"), scenarios.Forward(shop))
		})
}
