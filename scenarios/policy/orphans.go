package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/orphans-go-after-sync",
		"What a deleted policy leaves while the controller and the agent are down goes after their first sync, and nothing else does.",
		func(s *kit.Script) {
			s.Label(timeline.NativeOnly)
			a, controller := s.Node("a"), s.Controller(timeline.PolicyController)
			kept, freed := s.Pod("kept", a, scenarios.WithLabels("app=kept")), s.Pod("freed", a, scenarios.WithLabels("app=freed"))
			s.NetworkPolicy("kept", "app=kept", scenarios.AllowIngress(scenarios.Peers("role=admin")))
			orphan := s.NetworkPolicy("orphan", "app=freed", scenarios.AllowIngress(scenarios.Peers("role=friend")))
			client := s.Client(a)
			s.Hold(client, s.Direct(kept, web, dns), kit.NewOnly)
			s.Hold(client, s.Direct(freed, web, dns), kit.NewOnly)
			s.Kill(controller, a)
			orphan.Delete()
			s.HoldEvents(networkPolicies, controller)
			s.HoldEvents(pods, a)
			s.Start(controller, a)
			s.Wait(kit.Temptation)
			s.ReleaseEvents(networkPolicies, controller)
			s.Inspect(a, "policies").Matches("(?s)default/kept.*default/orphan|default/orphan.*default/kept")
			s.ReleaseEvents(pods, a)
			s.Inspect(a, "policies").Matches("default/kept").Lacks("default/orphan")
		})
}
