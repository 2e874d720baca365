package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/first-flows-revoked",
		"An egress policy also ends the flows that a pod opened in its first moments, before its node had caught up with it.",
		func(s *kit.Script) {
			s.Requires(timeline.FeaturePolicyRevoke)
			a := s.Node("a")
			app := s.App(s.Pods("app", 1, scenarios.WithLabels("app=server")))
			s.Controller(timeline.PolicyController)
			s.Hold(s.Client(a), app, few)
			// Each pod is one more try at a moment that lasts a few milliseconds.
			for range 4 {
				s.Together("a pod starts and sends at once", func() { s.Hold(s.Client(a), app, kit.HeldOnly) })
			}
			s.NetworkPolicy("clients", "!app", scenarios.DenyEgress())
		})
}
