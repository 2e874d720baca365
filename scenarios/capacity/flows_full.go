package capacity

import (
	"time"

	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("capacity/flows-full",
		"A full flow table keeps the flows that it has, says so in a metric, and takes new ones again once others expire.",
		func(s *kit.Script) {
			s.Reported("cilium#23551")
			// The flood must fill the table within one timeout, also where a busy machine slows it down.
			s.Pin("native:v3,max-flows=128,udp-timeout=2s")
			a := s.Node("a")
			app, client := s.App(s.Pods("app", 3)), s.Client(a)
			s.Hold(client, app, kit.HeldOnly)
			s.Together("open more flows than the table holds", func() {
				flood := s.Hold(client, app.ClusterIP().Ports(kit.DNS), kit.NewOnly)
				for range 9 {
					flood = flood.And(s.Hold(client, app.ClusterIP().Ports(kit.DNS), kit.NewOnly))
				}
				s.Inspect(a, "metrics").Matches(kit.Full("flows"))
				flood.Stop().MustBreak(flood)
			})
			s.Wait(4 * time.Second) // the timeout, and the sweep after it
			s.Hold(client, app.ClusterIP().Ports(kit.Web), kit.NewOnly)
		})
}
