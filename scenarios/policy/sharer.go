package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("policy/sharer-deleted",
		"Deleting one of two policies that share an object, and a file, leaves the other in force.",
		func(s *kit.Script) {
			a := s.Node("a")
			one, two := s.Pod("one", a, scenarios.WithLabels("app=one")), s.Pod("two", a, scenarios.WithLabels("app=two"))
			friend, stranger := s.Pod("friend", a, scenarios.WithLabels("role=friend")), s.Pod("stranger", a)
			first := s.NetworkPolicy("one", "app=one", scenarios.AllowIngress(scenarios.Peers("role=friend")))
			s.NetworkPolicy("two", "app=two", scenarios.AllowIngress(scenarios.Peers("role=friend")))
			for _, server := range []*scenarios.Pod{one, two} {
				s.Hold(friend, s.Direct(server, web, dns), few)
				s.Hold(stranger, s.Direct(server, web, dns), kit.NewOnly)
			}
			s.Inspect(a, "policies").Matches("users=default/one,default/two\n")
			first.Delete()
			s.Inspect(a, "policies").Matches("users=default/two\n")
			s.Crash(a)
		})
}
