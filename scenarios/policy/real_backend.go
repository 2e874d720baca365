package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("policy/real-backend",
		"Policy sees the backend and port behind a Service, not its address, and lets a backend reach itself through it.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			backends := s.Pods("app", 3, scenarios.WithLabels("app=open"))
			app := s.App(backends, kit.NodePort)
			client := s.Pod("client", a, scenarios.WithLabels("app=client"))
			s.NetworkPolicy("client", "app=client", scenarios.DenyIngress(), scenarios.AllowEgress(scenarios.Peers("app=open"), web, dns))
			s.Hold(client, app, few)
			s.Hold(client, app.NodePort(a), kit.NewOnly)
			s.Hold(backends.Pod(0), app, kit.NewOnly)
			s.Relabel("app=shut", backends.Pod(1))
			s.NetworkPolicy("app", "app in (open,shut)", scenarios.AllowIngress(scenarios.Peers("app=client")), scenarios.DenyEgress())
		})
}
