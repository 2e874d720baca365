package capacity

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("capacity/flows-expire",
		"Idle flows leave the table, and busy ones stay in it for longer than the timeout.",
		func(s *kit.Script) {
			s.Pin("native:v3,udp-timeout=2s")
			a := s.Node("a")
			pods := s.Pods("app", 3)
			busy, brief := s.App(pods), s.Service("brief", scenarios.UDP(123).To(pods))
			client := s.Client(a)
			s.Hold(client, busy, kit.HeldOnly)
			idle := s.Hold(client, brief)
			s.Inspect(a, "flows").Matches(`:123\b`)
			idle.Stop()
			s.Inspect(a, "flows").Lacks(`:123\b`)
		})
}
