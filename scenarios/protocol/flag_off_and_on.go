package protocol

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("protocol/flag-off-and-on",
		"Turning protocol differentiation off and on again breaks no flow and no new connection.",
		func(s *kit.Script) {
			s.Pin("native:v2")
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b))
			s.Switch("native:v2,proto-diff=false")
			s.Inspect(a, "services").Matches(`default/app \S+:80/ANY`).Lacks(`/TCP`).Else(timeline.Convergence)
			s.Switch("native:v2")
		})
}
