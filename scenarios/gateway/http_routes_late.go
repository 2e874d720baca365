package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/http-routes-late",
		"An instance that restarts while its routes are late answers no request wrongly.",
		func(s *kit.Script) {
			a, controller := s.Node("a"), s.Controller(timeline.GatewayController)
			edge := s.Gateway("edge", scenarios.HTTPListener(80))
			edge.HTTPRoute("shop", scenarios.Forward(s.Service("shop", kit.Web.To(s.Pods("shop", 1))).Backend(80)))
			s.Hold(s.Client(a), edge.Requests(80, "shop.test/"), kit.NewOnly)
			routes := scenarios.Resource("httproutes")
			s.HoldEvents(routes, controller)
			s.Crash(controller)
			s.Wait(kit.Temptation)
			s.ReleaseEvents(routes, controller)
		})
}
