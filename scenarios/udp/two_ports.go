package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/two-ports",
		"UDP flows to two ports of one address, with different backends, stay where they are when other Services are added.",
		func(s *kit.Script) {
			s.Reported("kubernetes#129982")
			a := s.Node("a")
			app := s.Service("app", scenarios.UDP(53).To(s.Pods("dns", 3)), scenarios.UDP(123).To(s.Pods("ntp", 3)))
			s.Hold(s.Client(a), app, kit.HeldOnly, scenarios.Count(4))
			others := s.Pods("other", 1)
			s.Service("first", kit.DNS.To(others))
			s.Service("second", kit.DNS.To(others))
		})
}
