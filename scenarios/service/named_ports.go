package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/named-ports",
		"Each of a Service's ports leads to its own target, also where two groups of pods give one name different numbers.",
		func(s *kit.Script) {
			a := s.Node("a")
			old, next := s.Pods("old", 2, scenarios.Listening(8080)), s.Pods("next", 2, scenarios.Listening(9090))
			app := s.Service("app",
				scenarios.TCP(80).Named("http").To(old, next),
				scenarios.TCP(443).Named("https").To(old).Target(8443),
				scenarios.UDP(53).Named("dns").To(next, old))
			s.Hold(s.Client(a), app, scenarios.Count(2))
			s.Endure()
		})
}
