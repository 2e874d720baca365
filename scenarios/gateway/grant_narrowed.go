package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/grant-narrowed",
		"Narrowing a grant stops exactly the routes that only its old contents named, and a second grant keeps what it permits.",
		func(s *kit.Script) {
			a := s.Node("a")
			api := service(s, "team", "api")
			edge := newEdge(s, share{api, 1})
			anyService := scenarios.GrantTo("", "Service", "")
			grant := s.Grant("team/allow", edge.http, edge.tcp, edge.udp, anyService)
			s.Hold(s.Client(a), edge, few)
			grant.Set(edge.http, edge.udp, anyService)
			s.Grant("team/also", edge.udp, api.Backend(53))
			grant.Set(edge.http, edge.udp, scenarios.GrantTo("", "Service", "another"))
		})
}
