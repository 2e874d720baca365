package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/node-port",
		"A node port reaches backends on any node, from outside and from pods, also on a node that has none.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3, scenarios.On(a)), kit.NodePort)
			outside, client := s.Outside(a), s.Client(a)
			for _, node := range []*scenarios.Node{a, b} {
				s.Hold(outside, app.NodePort(node), scenarios.Count(1))
				s.Hold(client, app.NodePort(node), scenarios.Count(1))
			}
			s.Endure()
		})
}
