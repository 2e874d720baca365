package restart

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("restart/pod-starts-while-down",
		"A pod that starts while the target is down reaches Services, its own node's node port among them.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 2), kit.NodePort)
			s.Hold(s.Client(a), app, scenarios.Count(1))
			s.Kill(a)
			late := s.Client(a)
			s.Hold(late, app, scenarios.Count(1))
			s.Hold(late, app.NodePort(a), scenarios.Count(1))
			s.Start(a)
		})
}
