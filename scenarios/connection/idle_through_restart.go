package connection

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("connection/idle-through-restart",
		"Flows that were silent while the target restarted go on with their backends, whichever end speaks first.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			client, outside := s.Client(a), s.Outside(b)
			traffic := s.Hold(client, app, kit.HeldOnly).And(s.Hold(client, app, scenarios.ServerFirst())).
				And(s.Hold(outside, app.NodePort(b), kit.HeldOnly)).And(s.Hold(outside, app.NodePort(b), scenarios.ServerFirst()))
			traffic.Pause()
			s.Crash()
			traffic.Resume()
		})
}
