package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("service/ranges-of-one-family",
		"Source ranges of one family leave the other open.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureRangesByFamily)
			s.Families(timeline.IPv4, timeline.IPv6)
			a := s.Node("a")
			listed, other := s.Outside(a), s.Outside(a)
			app := s.App(s.Pods("app", 2), kit.LoadBalancer, scenarios.SourceRanges(listed), scenarios.RangesOnlyIn(timeline.IPv4))
			s.Hold(listed, app.LoadBalancer(), scenarios.Count(1))
			s.Hold(other, app.LoadBalancer(), scenarios.Count(1))
			app.Edit(scenarios.RangesOnlyIn(timeline.IPv6))
		})
}
