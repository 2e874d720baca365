package packet

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("packet/icmp-errors",
		"When the backends do not listen, their resets and ICMP errors reach the client as the Service's.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 2)
			app := s.App(pods, kit.NodePort)
			traffic := s.Hold(s.Client(a), app, scenarios.Count(1)).And(s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(1)))
			s.ClosePod(pods.All()...).MustBreak(traffic)
			s.Wait(100 * time.Millisecond) // the damage is no longer excused, so silence counts
			s.Endure()
		})
}
