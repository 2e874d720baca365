package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/source-port-collisions",
		"Clients that use the same source ports, through one node to the same backends, are kept apart.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 2, scenarios.On(b))
			app := s.App(pods, kit.NodePort)
			for range 3 {
				s.Hold(s.Outside(a), app.NodePort(a), scenarios.Only(timeline.Held), scenarios.Count(4), scenarios.FromPort(20000))
			}
			s.Endure()
		})
}
