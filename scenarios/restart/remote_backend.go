package restart

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("restart/remote-backend",
		"Connections from outside, which enter at one node and are served on another, survive a restart of either.",
		func(s *kit.Script) {
			s.Reported("cilium#29667")
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3, scenarios.On(b)), kit.NodePort)
			s.Hold(s.Outside(a), app.NodePort(a))
			s.Restart(a)
			s.Restart(b)
		})
}
