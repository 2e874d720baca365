package restart

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("restart/graceful",
		"Stopping the target and starting it again breaks no flow and no new connection.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b))
			s.Restart(a)
			s.Restart(b)
		})
}
