package upgrade

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("upgrade/busy-flows",
		"Every packet of a busy connection runs wholly on one version, however often the programs are swapped.",
		func(s *kit.Script) {
			s.Reported("cilium#28088")
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Outside(a), app.NodePort(a), scenarios.Count(8), scenarios.Sizes(1200))
			for range 2 {
				s.Upgrade(a)
				s.Downgrade(a)
			}
		})
}
