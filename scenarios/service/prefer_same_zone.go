package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("service/prefer-same-zone",
		"Under the newer name PreferSameZone, hints hold while a pod starts, and a Local policy overrules them.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureTopologyZone, timeline.FeatureTopologyNode)
			s.Reported("cilium#47960", "cilium#41022")
			a, b, c := s.Node("a"), s.Node("b"), s.Node("c")
			s.Zone("east", a, b)
			s.Zone("west", c)
			pods := s.Pods("app", 3)
			app := s.Service("app", scenarios.Prefer(timeline.PreferSameZone), kit.Web.To(pods))
			s.Hold(s.Client(a), app, kit.NewOnly)
			pods.Set(timeline.Unready, s.Pod("starting", b))
			app.Edit(scenarios.InternalPolicy(scenarios.Local))
		})
}
