package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/edit-with-late-events",
		"An edit replaces a policy with no moment of neither or of half, whichever of its objects reach the node first, and ends the flows that it forbids.",
		func(s *kit.Script) {
			s.Requires(timeline.FeaturePolicyRevoke)
			a := s.Node("a")
			server := s.Direct(s.Pod("server", a, scenarios.WithLabels("app=server")), web, dns)
			friend, stranger := s.Pod("friend", a, scenarios.WithLabels("one=1,two=2,three=3")), s.Pod("stranger", a)
			policy := s.NetworkPolicy("server", "app=server", scenarios.AllowIngress(scenarios.Peers("one")))
			s.Hold(friend, server, few)
			s.Hold(stranger, server, few)
			for i, late := range []scenarios.Events{addressSets, sharedPolicies} {
				s.HoldEvents(late, a)
				policy.Edit("app=server", scenarios.AllowIngress(scenarios.Peers([]string{"two", "three"}[i])))
				s.Wait(kit.Temptation)
				s.ReleaseEvents(late, a)
			}
			policy.Edit("app=server", scenarios.AllowIngress(scenarios.Peers("four")))
		})
}
