package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/grant-near-misses",
		"A grant with one wrong field permits nothing, nor does one in the wrong namespace, and the halves of two never combine.",
		func(s *kit.Script) {
			const group = "gateway.networking.k8s.io"
			a := s.Node("a")
			api := service(s, "team", "api")
			to := api.Backend(80)
			edge := s.Gateway("edge", scenarios.HTTPListener(8080), scenarios.TCPListener(80))
			http, tcp := edge.HTTPRoute("web", scenarios.Forward(to)), edge.TCPRoute("stream", scenarios.Forward(to))
			s.Hold(s.Client(a), edge, kit.NewOnly)
			// The first three have the right half of the grant that the next three lack.
			s.Together("make grants with a wrong target", func() {
				s.Grant("team/to-group", http, tcp, scenarios.GrantTo("example.test", "Service", "api"))
				s.Grant("team/to-kind", http, tcp, scenarios.GrantTo("", "Secret", "api"))
				s.Grant("team/to-name", http, tcp, scenarios.GrantTo("", "Service", "other"))
			})
			s.Together("make grants with a wrong source", func() {
				s.Grant("team/from-group", scenarios.GrantFrom("example.test", "HTTPRoute", "default"), scenarios.GrantFrom("example.test", "TCPRoute", "default"), to)
				s.Grant("team/from-kind", scenarios.GrantFrom(group, "UDPRoute", "default"), to)
				s.Grant("team/from-namespace", scenarios.GrantFrom(group, "HTTPRoute", "other"), scenarios.GrantFrom(group, "TCPRoute", "other"), to)
			})
			s.Grant("default/misplaced", http, tcp, to)
			s.Grant("team/right", http, tcp, to)
		})
}
