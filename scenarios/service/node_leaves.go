package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/node-leaves",
		"When a node vanishes with its backends, traffic recovers once the slices say so, and flows elsewhere stay.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 4)
			traffic := s.Hold(s.Client(a), s.App(pods))
			s.RemoveNode(b).MustBreak(traffic)
			pods.Remove(pods.All(b)...)
		})
}
