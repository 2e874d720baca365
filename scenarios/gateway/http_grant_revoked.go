package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/http-grant-revoked",
		"Creating and deleting a ReferenceGrant starts and stops an HTTPRoute's requests, on a Gateway that needs no other kind of route.",
		func(s *kit.Script) {
			a := s.Node("a")
			api := service(s, "team", "api").Backend(80)
			edge := s.Gateway("edge", scenarios.HTTPListener(8080))
			route := edge.HTTPRoute("web", scenarios.Forward(api))
			s.Hold(s.Client(a), edge, few)
			s.Grant("team/allow", route, api).Delete()
		})
}
