package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/reordered-rules-share",
		"Policies that differ only in the order of their rules, peers, ports and labels share one object.",
		func(s *kit.Script) {
			s.Label(timeline.NativeOnly)
			a := s.Node("a")
			one, two := s.Pod("one", a, scenarios.WithLabels("app=one")), s.Pod("two", a, scenarios.WithLabels("app=two"))
			friend, stranger := s.Pod("friend", a, scenarios.WithLabels("role=friend,tier=x")), s.Pod("stranger", a)
			s.NetworkPolicy("one", "app=one",
				scenarios.AllowIngress(scenarios.Peers("role=friend,tier in (x,y)"), scenarios.Peers("role=admin"), web, dns),
				scenarios.AllowIngress(scenarios.TCP(9000)))
			s.NetworkPolicy("two", "app=two",
				scenarios.AllowIngress(scenarios.TCP(9000)),
				scenarios.AllowIngress(dns, web, scenarios.Peers("role=admin"), scenarios.Peers("tier in (y,x),role=friend")))
			for _, server := range []*scenarios.Pod{one, two} {
				s.Hold(friend, s.Direct(server, web, dns), kit.NewOnly)
				s.Hold(stranger, s.Direct(server, web, dns), kit.NewOnly)
			}
			s.Check("one object", endsWithObjects(1))
		})
}
