package connection

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("connection/idle",
		"Flows that were silent for twelve seconds go on with their backends, whichever end speaks first.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			client, outside := s.Client(a), s.Outside(b)
			traffic := s.Hold(client, app, kit.HeldOnly).And(s.Hold(client, app, scenarios.ServerFirst())).
				And(s.Hold(outside, app.NodePort(b), kit.HeldOnly)).And(s.Hold(outside, app.NodePort(b), scenarios.ServerFirst()))
			traffic.Pause()
			s.Wait(12 * time.Second)
			traffic.Resume()
		})
}
