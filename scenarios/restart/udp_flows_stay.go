package restart

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("restart/udp-flows-stay",
		"UDP flows from fixed ports keep their backends when the target is killed and restarted.",
		func(s *kit.Script) {
			s.Reported("kubernetes#122740")
			a := s.Node("a")
			dns := s.Service("dns", kit.DNS.To(s.Pods("dns", 3)))
			s.Hold(s.Client(a), dns, kit.HeldOnly, scenarios.Count(8), scenarios.FromPort(20000))
			s.Crash(a)
		})
}
