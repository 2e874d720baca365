package upgrade

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("upgrade/rolling",
		"A rolling upgrade and its rollback, with mixed nodes between, break no flow and no new connection.",
		func(s *kit.Script) {
			a, b, c := s.Node("a"), s.Node("b"), s.Node("c")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b))
			s.Upgrade(a)
			s.Upgrade(b, c)
			s.Downgrade(b)
			s.Downgrade(c, a)
		})
}
