package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("service/same-node",
		"Hints keep new flows on a node that has a ready endpoint, and else within its zone.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureTopologyNode, timeline.FeatureTopologyZone)
			a, b, c := s.Node("a"), s.Node("b"), s.Node("c")
			s.Zone("east", a, b)
			s.Zone("west", c)
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods, scenarios.Prefer(timeline.SameNode)), scenarios.Count(1))
			pods.Remove(pods.All(a)...)
			pods.Remove(pods.All(b)...)
		})
}
