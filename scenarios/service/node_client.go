package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/node-client",
		"A process on a node reaches a ClusterIP, its own and another node's node port, and a load balancer.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.LoadBalancer)
			for _, way := range []scenarios.Frontend{app.ClusterIP(), app.NodePort(a), app.NodePort(b), app.LoadBalancer()} {
				s.Hold(a, way, scenarios.Count(1))
			}
			s.Endure()
		})
}
