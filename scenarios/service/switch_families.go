package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("service/switch-families",
		"A Service can lose its second family and get it back, while flows of the first stay.",
		func(s *kit.Script) {
			s.Families(timeline.IPv4, timeline.IPv6)
			a := s.Node("a")
			app := s.App(s.Pods("app", 3))
			client := s.Client(a)
			s.Hold(client, app.ClusterIP().Family(timeline.IPv4))
			s.Hold(client, app.ClusterIP().Family(timeline.IPv6), kit.NewOnly)
			app.Edit(scenarios.IPFamilies(timeline.IPv4))
			app.Edit(scenarios.IPFamilies(timeline.IPv4, timeline.IPv6))
		})
}
