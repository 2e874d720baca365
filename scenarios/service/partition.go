package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/partition",
		"While a node is cut off, flows to backends elsewhere go on, and all is well again afterwards.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			traffic := s.Hold(s.Client(a), s.App(s.Pods("app", 4)))
			s.Partition(b).MustBreak(traffic)
			s.Heal(b)
		})
}
