package policy

import (
	"fmt"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("policy/lookalikes-stay-apart",
		"Policies that differ only in an end port, a direction, a port's name or a label's boundary each keep their own meaning.",
		func(s *kit.Script) {
			a := s.Node("a")
			client, next := s.Pod("client", a, scenarios.WithLabels("a=bc,d=e")), scenarios.TCP(8081)
			rules := []scenarios.PolicyRule{
				scenarios.AllowIngress(web), scenarios.AllowIngress(scenarios.PortRange(web, 8081)), scenarios.AllowEgress(web),
				scenarios.AllowIngress(web.Named("http")), scenarios.AllowIngress(next.Named("admin")),
				scenarios.AllowIngress(scenarios.Peers("a=bc,d=e")), scenarios.AllowIngress(scenarios.Peers("a=b,cd=e")),
			}
			var servers []*scenarios.Pod
			for i, rule := range rules {
				name := fmt.Sprint("server-", i)
				servers = append(servers, s.Pod(name, a, scenarios.WithLabels("app="+name), scenarios.Declaring(web.Named("http"), next.Named("admin"))))
				s.NetworkPolicy(name, "app="+name, rule)
			}
			for _, server := range servers {
				s.Hold(client, s.Direct(server, web, next), kit.NewOnly)
			}
			s.Check("an object each", endsWithObjects(len(rules)))
		})
}
