package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/named-ports",
		"A named port opens, on each pod, only the number that this pod gives it: for ingress, for egress, and beside a sibling name.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			s.Families(timeline.IPv4, timeline.IPv6)
			next, http, admin := scenarios.TCP(8081), scenarios.TCP(0).Named("http"), scenarios.TCP(0).Named("admin")
			servers := []*scenarios.Pod{
				s.Pod("one", a, scenarios.WithLabels("app=server"), scenarios.Declaring(web.Named("http"), next.Named("admin"))),
				s.Pod("two", b, scenarios.WithLabels("app=server"), scenarios.Declaring(next.Named("http"), web.Named("admin"))),
				s.Pod("three", b, scenarios.WithLabels("app=server"), scenarios.Declaring(scenarios.UDP(8080).Named("http"))),
			}
			user, operator := s.Pod("user", a, scenarios.WithLabels("role=user")), s.Pod("operator", b, scenarios.WithLabels("role=operator"))
			policy := s.NetworkPolicy("names", "app=server",
				scenarios.AllowIngress(scenarios.Peers("role=user"), http), scenarios.AllowIngress(scenarios.Peers("role=operator"), admin))
			for _, server := range servers {
				s.Hold(user, s.Direct(server, web, next), kit.NewOnly)
				s.Hold(operator, s.Direct(server, web, next).Family(timeline.IPv4), kit.NewOnly)
			}
			policy.Edit("role", scenarios.AllowEgress(scenarios.Peers("app=server"), admin))
			policy.Edit("role", scenarios.AllowEgress(http))
		})
}
