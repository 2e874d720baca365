package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("udp/dead-local-backend",
		"Flows that the Local policy sent to a dead backend may stay there while it is listed, and recover once it is not.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("dns", 2)
			dns, dead := s.Service("dns", kit.DNS.To(pods)), pods.Pod(0)
			s.Hold(s.Client(a), dns, kit.HeldOnly)
			s.KillPod(dead)
			dns.Edit(scenarios.InternalPolicy(scenarios.Local))
			dns.Edit(scenarios.InternalPolicy(scenarios.Cluster))
			pods.Remove(dead)
		})
}
