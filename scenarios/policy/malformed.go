package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/malformed",
		"A malformed policy is reported and changes nothing: a new one isolates nobody, and an edited one stays as it was, also after a restart.",
		func(s *kit.Script) {
			s.Label(timeline.NativeOnly)
			s.Label("malformed-policy")
			a := s.Node("a")
			guarded, open := s.Pod("guarded", a, scenarios.WithLabels("app=guarded")), s.Pod("open", a, scenarios.WithLabels("app=open"))
			friend, stranger := s.Pod("friend", a, scenarios.WithLabels("role=friend")), s.Pod("stranger", a)
			policy := s.NetworkPolicy("guarded", "app=guarded", scenarios.AllowIngress(scenarios.Peers("role=friend")))
			s.Hold(friend, s.Direct(guarded, web, dns), few)
			s.Hold(stranger, s.Direct(guarded, web, dns), kit.NewOnly)
			s.Hold(stranger, s.Direct(open, web, dns), few)
			s.NetworkPolicy("bad-block", "app=open", scenarios.AllowIngress(scenarios.Block("198.19.0.0/33")))
			policy.Edit("app=guarded", scenarios.AllowIngress(scenarios.PortRange(web, 80)))
			s.Crash(s.Controller(timeline.PolicyController), a)
			s.Relabel("role=friend", stranger)
			policy.Edit("app=guarded", scenarios.AllowIngress(web, dns))
		})
}
