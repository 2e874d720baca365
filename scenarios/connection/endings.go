package connection

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("connection/endings",
		"A close, a half-close and a reset, from the client or from the backend, reach the other end.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2)))
			client, outside := s.Client(a), s.Outside(b)
			for _, ending := range timeline.Endings() {
				s.Hold(client, app, scenarios.Ending(ending))
				s.Hold(outside, app.NodePort(b), scenarios.Ending(ending))
			}
		})
}
