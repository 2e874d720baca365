package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/local-backend-returns",
		"With the Local internal policy, a UDP sender whose node lost its only backend reaches the next one there.",
		func(s *kit.Script) {
			s.Reported("kubernetes#126934")
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("dns", 2)
			s.Hold(s.Client(a), s.Service("dns", kit.DNS.To(pods), scenarios.InternalPolicy(scenarios.Local)))
			pods.Remove(pods.All(a)...)
			pods.Grow(1, scenarios.On(a))
		})
}
