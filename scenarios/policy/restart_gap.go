package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("policy/no-gap-at-restart",
		"An agent that restarts while its policies are late delivers no denied packet, and breaks no allowed flow.",
		func(s *kit.Script) {
			s.Reported("antrea#5777")
			a, b := s.Node("a"), s.Node("b")
			server := s.Pod("server", a, scenarios.WithLabels("app=server"))
			friend, stranger := s.Pod("friend", b, scenarios.WithLabels("role=friend")), s.Pod("stranger", b)
			s.NetworkPolicy("server", "app=server", scenarios.AllowIngress(scenarios.Peers("role=friend")))
			s.Hold(friend, s.Direct(server, web, dns), few)
			s.Hold(stranger, s.Direct(server, web, dns), few)
			for _, late := range []scenarios.Events{sharedPolicies, addressSets, pods} {
				s.HoldEvents(late, a)
				s.Crash(a)
				s.Wait(kit.Temptation)
				s.ReleaseEvents(late, a)
			}
		})
}
