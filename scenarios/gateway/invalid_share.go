package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/invalid-share",
		"The share of a backend that loses its grant fails, and does not move to the valid one.",
		func(s *kit.Script) {
			a := s.Node("a")
			own, foreign := service(s, "default", "own"), service(s, "team", "foreign")
			edge := newEdge(s, share{own, 3}, share{foreign, 2})
			grant := s.Grant("team/allow", edge.http, edge.tcp, edge.udp, foreign.Backend(80))
			s.Hold(s.Client(a), edge, scenarios.Only(timeline.New, timeline.Held))
			grant.Delete()
		})
}
