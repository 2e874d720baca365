package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("policy/protocols-and-ranges",
		"Rules for SCTP, for a whole protocol and for a range of ports allow just that, to the first and last port.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			server, client := s.Pod("server", a, scenarios.WithLabels("app=server")), s.Pod("client", b, scenarios.WithLabels("app=client"))
			policy := s.NetworkPolicy("ports", "app=server",
				scenarios.AllowIngress(scenarios.SCTP(8080), scenarios.UDP(0), scenarios.PortRange(scenarios.TCP(8081), 8083)))
			s.Hold(client, s.Direct(server, web, scenarios.TCP(8081), scenarios.TCP(8083), scenarios.TCP(8084),
				scenarios.UDP(8080), scenarios.UDP(8084), scenarios.SCTP(8080), scenarios.SCTP(8081)), kit.NewOnly)
			policy.Edit("app=client", scenarios.AllowEgress(scenarios.SCTP(0), scenarios.PortRange(scenarios.UDP(8081), 8084), web))
		})
}
