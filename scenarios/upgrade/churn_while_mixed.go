package upgrade

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("upgrade/churn-while-mixed",
		"Backends come and go while the nodes run different builds.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 3)
			app := s.App(pods, kit.NodePort)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b))
			s.Upgrade(a)
			pods.Grow(1)
			s.Upgrade(b)
			pods.Remove(pods.Pod(0))
			s.Downgrade()
			pods.Remove(pods.Pod(0))
		})
}
