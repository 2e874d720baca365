package slices

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("slices/backend-replaced",
		"In a rolling replacement no new connection fails, and a flow moves only when its own backend goes.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 3)
			app := s.App(pods, kit.NodePort)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b))
			for _, old := range pods.All() {
				pods.Grow(1)
				pods.Remove(old)
			}
		})
}
