package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/external-local-from-pod",
		"Under the Local external policy, a pod can use another node's node port, also when its own node has a backend.",
		func(s *kit.Script) {
			s.Reported("kubernetes#74383")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, scenarios.ExternalPolicy(scenarios.Local), kit.Web.To(s.Pods("app", 2)))
			s.Hold(s.Client(a), app.NodePort(b), kit.NewOnly)
		})
}
