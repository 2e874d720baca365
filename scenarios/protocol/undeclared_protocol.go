package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("protocol/undeclared-protocol",
		"A port does not answer a protocol that it does not declare.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			client, undeclared := s.Client(a), []scenarios.Port{scenarios.UDP(80), scenarios.TCP(53)}
			s.Hold(client, app)
			s.Hold(client, app.ClusterIP().Ports(undeclared...), scenarios.Count(1))
			s.Hold(s.Outside(b), app.NodePort(b).Ports(undeclared...), kit.NewOnly)
			s.Endure()
		})
}
