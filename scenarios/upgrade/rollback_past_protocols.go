package upgrade

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("upgrade/rollback-past-protocols",
		"Held flows of a Service that v1 cannot express survive a rollback to it, and the agent names that Service beforehand.",
		func(s *kit.Script) {
			s.Pin("native:v3")
			a, b := s.Node("a"), s.Node("b")
			s.App(s.Pods("app", 2))
			dns := s.Service("dns", kit.NodePort, scenarios.TCP(53).To(s.Pods("tcp", 3)), scenarios.UDP(53).To(s.Pods("udp", 3)))
			s.Hold(s.Client(a), dns, kit.HeldOnly)
			s.Hold(s.Outside(b), dns.NodePort(b), kit.HeldOnly)
			// Only node a is asked, so node b shows that a rollback needs no preparation.
			s.Inspect(a, "prepare-downgrade").Matches(`default/dns`).Lacks(`default/app`).Else(timeline.Separation)
			s.Switch("native:v2")
			s.Switch("native:v1")
			s.Switch("native:v3")
			s.Hold(s.Client(a), dns, kit.NewOnly)
		})
}
