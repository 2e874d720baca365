package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/grant-revoked-while-down",
		"A grant that is deleted while the controller is down, or that a broken watch never reports, stops traffic all the same.",
		func(s *kit.Script) {
			s.Reported("kubernetes-ingress-controller#3289")
			a, controller := s.Node("a"), s.Controller(timeline.GatewayController)
			api := service(s, "team", "api")
			edge := newEdge(s, share{api, 1})
			ends := []scenarios.GrantOption{edge.http, edge.tcp, edge.udp, api.Backend(80)}
			grant := s.Grant("team/allow", ends...)
			s.Hold(s.Client(a), edge, few)
			s.Kill(controller)
			grant.Delete()
			s.Start(controller)

			grant.Set(ends...)
			grants := scenarios.Resource("referencegrants")
			s.HoldEvents(grants, controller)
			grant.Delete()
			s.Relist(grants, controller)
		})
}
