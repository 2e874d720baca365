package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/host-network",
		"Backends on the nodes' own networks are reached from pods, from a node and from outside.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 2, scenarios.HostNetwork()), kit.NodePort)
			s.Hold(s.Client(a), app, scenarios.Count(2))
			s.Hold(a, app, scenarios.Count(1))
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(2))
			s.Endure()
		})
}
