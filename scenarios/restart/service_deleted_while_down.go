package restart

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("restart/service-deleted-while-down",
		"A Service that was deleted while the target was down stops taking new connections when it starts.",
		func(s *kit.Script) {
			a := s.Node("a")
			app, other := s.App(s.Pods("app", 3)), s.Service("other", kit.Web.To(s.Pods("other", 2)))
			client := s.Client(a)
			s.Hold(client, app, kit.NewOnly)
			s.Hold(client, other)
			s.Kill(a)
			app.Delete()
			s.Start(a)
		})
}
