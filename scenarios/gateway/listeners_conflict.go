package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/listeners-conflict",
		"Of a TCP and an HTTP listener on one port neither wins, the status says so, and the other listeners keep serving.",
		func(s *kit.Script) {
			a := s.Node("a")
			edge := newEdge(s, share{service(s, "default", "app"), 1})
			s.Hold(s.Client(a), edge, few)
			http, tcp, udp := scenarios.HTTPListener(8080), scenarios.TCPListener(80), scenarios.UDPListener(53)
			edge.Set(http, tcp, udp, scenarios.HTTPListener(80))
			edge.Set(http, tcp, udp)
			edge.Delete()
		})
}
