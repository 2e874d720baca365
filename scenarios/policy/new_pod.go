package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("policy/new-pod-is-isolated",
		"A pod that starts under a default-deny policy is isolated from its first packet, whether or not the policy engine is up to date.",
		func(s *kit.Script) {
			a := s.Node("a")
			old, stranger := s.Pod("old", a, scenarios.WithLabels("app=server")), s.Pod("stranger", a)
			s.NetworkPolicy("deny", "app=server", scenarios.DenyIngress(), scenarios.DenyEgress())
			s.Hold(stranger, s.Direct(old, web), kit.NewOnly)
			start := func(name string) {
				s.Together(name+" starts, sends and is sent to", func() {
					pod := s.Pod(name, a, scenarios.WithLabels("app=server"))
					s.Hold(stranger, s.Direct(pod, web, dns), few)
					s.Hold(pod, s.Direct(stranger, web, dns), few)
				})
			}
			start("prompt")
			s.Kill(a)
			start("unattended")
			s.Start(a)
			s.HoldEvents(pods, a)
			start("unannounced")
			s.ReleaseEvents(pods, a)
		})
}
