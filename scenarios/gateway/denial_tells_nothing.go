package gateway

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/denial-tells-nothing",
		"Without a grant, status and traffic are the same whether or not the Service exists; with one, a missing Service is reported.",
		func(s *kit.Script) {
			a := s.Node("a")
			api := service(s, "team", "api")
			edge := newEdge(s, share{api, 1})
			s.Hold(s.Client(a), edge, kit.NewOnly)
			api.Delete()
			s.Grant("team/allow", edge.http, edge.tcp, edge.udp, api.Backend(80))
			api.Create()
		})
}
