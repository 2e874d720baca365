package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/https-grant-revoked",
		"Deleting the ReferenceGrant for a Secret stops its certificate from being shown, and the Gateway's other listeners notice nothing.",
		func(s *kit.Script) {
			a := s.Node("a")
			shared, own := s.Secret("certificates/shop", "shop.test"), s.Secret("blog", "blog.test")
			edge := s.Gateway("edge", scenarios.HTTPSListener(443, shared).Named("shop"), scenarios.HTTPSListener(443, own).Named("blog"), scenarios.HTTPListener(80))
			edge.HTTPRoute("web", scenarios.Forward(service(s, "default", "web").Backend(80)))
			grant := s.Grant("certificates/allow", edge, shared)
			s.Hold(s.Client(a), edge)
			grant.Delete()
			shared.Rotate()
			grant.Set(edge, shared)
		})
}
