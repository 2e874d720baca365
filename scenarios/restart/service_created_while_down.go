package restart

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("restart/service-created-while-down",
		"A Service that was made while the target was down works when it starts, also for clients that were already trying.",
		func(s *kit.Script) {
			a := s.Node("a")
			client := s.Client(a)
			s.Hold(client, s.Service("other", kit.Web.To(s.Pods("other", 2))))
			s.Kill(a)
			s.Hold(client, s.App(s.Pods("app", 3)))
			s.Start(a)
		})
}
