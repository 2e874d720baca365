package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/api-outage",
		"An API outage removes no backend, nor does a restart in which grants or slices arrive late.",
		func(s *kit.Script) {
			a, controller := s.Node("a"), s.Controller(timeline.GatewayController)
			api := service(s, "team", "api")
			edge := newEdge(s, share{api, 1})
			s.Grant("team/allow", edge.http, edge.tcp, edge.udp, api.Backend(80))
			s.Hold(s.Client(a), edge, few)
			s.StopAPI(controller)
			s.Wait(kit.Temptation)
			s.StartAPI(controller)

			late := []scenarios.Events{scenarios.Resource("referencegrants"), scenarios.Resource("endpointslices")}
			for _, events := range late {
				s.Together("restart the controller without "+events.String(), func() {
					s.HoldEvents(events, controller)
					s.Crash(controller)
				})
				s.Wait(kit.Temptation)
				s.ReleaseEvents(events, controller)
			}
		})
}
