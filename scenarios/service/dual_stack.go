package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.OneLasting("service/dual-stack",
		"A dual-stack Service serves each family from that family's backends.",
		func(s *kit.Script) {
			s.Families(timeline.IPv6, timeline.IPv4)
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app, scenarios.Count(2))
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(1))
			s.Endure()
		})
}
