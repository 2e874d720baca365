package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/restart-writes-nothing",
		"A controller that restarts with any one resource late writes and deletes nothing, and agents upgrade and roll back with no gap.",
		func(s *kit.Script) {
			s.Label(timeline.NativeOnly)
			a, b, controller := s.Node("a"), s.Node("b"), s.Controller(timeline.PolicyController)
			server := s.Direct(s.Pod("server", a, scenarios.WithLabels("app=server")), web, dns)
			friend, stranger := s.Pod("friend", b, scenarios.WithLabels("role=friend"), scenarios.InNamespace("guests")), s.Pod("stranger", b)
			s.LabelNamespace("guests", "trusted=yes")
			s.NetworkPolicy("server", "app=server", scenarios.AllowIngress(scenarios.PeersIn("trusted", "role=friend")))
			// The API does not store these as they were written: no rules, and a set with no members.
			s.NetworkPolicy("empty", "app=server", scenarios.DenyEgress(), scenarios.AllowIngress(scenarios.Peers("role=nobody")))
			s.Hold(friend, server, few)
			s.Hold(stranger, server, few)
			for _, late := range []scenarios.Events{pods, scenarios.Resource("namespaces"), networkPolicies, sharedPolicies, addressSets} {
				s.Together("restart the controller without "+late.String(), func() {
					s.HoldEvents(late, controller)
					s.Crash(controller)
				})
				s.Wait(kit.Temptation / 2)
				s.ReleaseEvents(late, controller)
			}
			s.Upgrade()
			s.Downgrade()
		})
}
