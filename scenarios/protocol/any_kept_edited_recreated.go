package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("protocol/any-kept-edited-recreated",
		"A Service made without a protocol keeps its ANY entry through an upgrade and edits, and gets protocols when recreated.",
		func(s *kit.Script) {
			s.Pin("native:v1")
			s.Reported("cilium#39358")
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 3)
			app := s.App(pods, kit.LoadBalancer)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.LoadBalancer())
			s.Switch("native:v2")
			s.Inspect(a, "services").Matches(`default/app \S+:80/ANY`).Else(timeline.Continuity)
			pods.Grow(1)
			app.Edit(scenarios.ExternalPolicy(scenarios.Local))
			s.Inspect(a, "services").Matches(`default/app \S+:80/ANY`).Else(timeline.Continuity)
			app.Delete()
			app.Create()
			s.Inspect(a, "services").Matches(`default/app \S+:80/TCP`).Lacks(`default/app \S+/ANY`).Else(timeline.Separation)
		})
}
