package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.OneLasting("service/same-zone",
		"Hints keep new flows within a zone that has a ready endpoint, and let them leave one that has none.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureTopologyZone)
			a, b, c := s.Node("a"), s.Node("b"), s.Node("c")
			s.Zone("east", a, b)
			s.Zone("west", c)
			pods := s.Pods("app", 3)
			app := s.App(pods, kit.NodePort, scenarios.Prefer(timeline.SameZone))
			s.Hold(s.Client(a), app, scenarios.Count(1))
			s.Hold(s.Outside(c), app.NodePort(c), scenarios.Count(1))
			s.Endure()
			pods.Set(timeline.Unready, pods.All(c)...)
			s.Zone("west", a)
			pods.Set(timeline.Ready, pods.All(c)...)
			app.Edit(scenarios.Prefer(""))
		})
}
