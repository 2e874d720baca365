package restart

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("restart/new-connections",
		"A node port refuses no new connection while the target starts.",
		func(s *kit.Script) {
			s.Reported("calico#12192")
			a, _ := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 3)))
			for range 3 {
				s.Hold(s.Outside(a), app.NodePort(a), kit.NewOnly)
			}
			s.Restart(a)
			s.Crash(a)
		})
}
