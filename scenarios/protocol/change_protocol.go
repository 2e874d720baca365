package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("protocol/change-protocol",
		"A port that changes from TCP to UDP answers only the new protocol.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			app := s.Service("app", scenarios.TCP(53).To(pods), kit.Web.To(pods))
			s.Hold(s.Client(a), app.ClusterIP().Ports(scenarios.TCP(53), scenarios.UDP(53), kit.Web))
			s.Together("change port 53 to UDP", func() {
				app.Drop(scenarios.TCP(53))
				app.Edit(scenarios.UDP(53).To(pods))
			})
		})
}
