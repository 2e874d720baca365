package connection

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("connection/idle-for-minutes",
		"Connections that were silent for six minutes go on with their backends, whichever end speaks first.",
		func(s *kit.Script) {
			s.Label(timeline.Long)
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 3)))
			traffic := s.Hold(s.Client(a), app, scenarios.ServerFirst()).And(s.Hold(s.Outside(b), app.NodePort(b), kit.HeldOnly))
			traffic.Pause()
			s.Wait(6 * time.Minute)
			traffic.Resume()
		})
}
