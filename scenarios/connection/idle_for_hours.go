package connection

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("connection/idle-for-hours",
		"Connections that were silent for three hours go on with their backends, whichever end speaks first.",
		func(s *kit.Script) {
			s.Label(timeline.Long)
			s.Reported("calico#9372")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 3)))
			traffic := s.Hold(s.Client(a), app, kit.HeldOnly).And(s.Hold(s.Outside(b), app.NodePort(b), scenarios.ServerFirst()))
			traffic.Pause()
			s.Wait(3 * time.Hour)
			traffic.Resume()
		})
}
