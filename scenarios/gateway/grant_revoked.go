package gateway

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("gateway/grant-revoked",
		"Creating and deleting a ReferenceGrant starts and stops HTTP, TCP and UDP traffic, with no edit of a route.",
		func(s *kit.Script) {
			s.Reported("kubernetes-ingress-controller#3289")
			a, _ := s.Node("a"), s.Node("b")
			api := service(s, "team", "api")
			edge := newEdge(s, share{api, 1})
			s.Hold(s.Client(a), edge, few)
			grant := s.Grant("team/allow", edge.http, edge.tcp, edge.udp, api.Backend(80))
			s.Hold(s.Client(a), edge, few)
			grant.Delete()
		})
}
