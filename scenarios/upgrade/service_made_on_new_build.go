package upgrade

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("upgrade/service-made-on-new-build",
		"A Service that was made on the new build survives the rollback, on targets that promise it.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			old := s.Service("old", kit.Web.To(s.Pods("old", 2)))
			s.Hold(s.Client(a), old)
			s.Upgrade()
			app := s.App(s.Pods("app", 3), kit.NodePort)
			traffic := s.Hold(s.Client(a), app).And(s.Hold(s.Outside(b), app.NodePort(b)))
			s.Downgrade().
				MayBreak(timeline.Continuity, traffic, timeline.FeatureProtocolDowngrade).
				MayBreak(timeline.Source, traffic, timeline.FeatureProtocolDowngrade).
				MayBreak(timeline.Availability, traffic, timeline.FeatureProtocolDowngrade)
		})
}
