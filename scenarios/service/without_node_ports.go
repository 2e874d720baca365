package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/without-node-ports",
		"A load balancer works without node ports, under either policy.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 4), kit.LoadBalancer, scenarios.NodePorts(false))
			s.Hold(s.Outside(a), app.LoadBalancer(), scenarios.Count(1))
			s.Hold(s.Client(a), app.LoadBalancer(), kit.NewOnly)
			app.Edit(scenarios.ExternalPolicy(scenarios.Local))
		})
}
