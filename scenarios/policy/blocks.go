package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/address-blocks",
		"A block allows its family's addresses but for its exceptions, which take nothing away from another block.",
		func(s *kit.Script) {
			s.Requires(timeline.FeaturePolicyPodBlocks)
			a, b := s.Node("a"), s.Node("b")
			s.Families(timeline.IPv4, timeline.IPv6)
			server := s.Pod("server", a, scenarios.WithLabels("app=server"))
			plain, excepted, readmitted := s.Pod("plain", b), s.Pod("excepted", b), s.Pod("readmitted", a)
			policy := s.NetworkPolicy("blocks", "app=server", scenarios.AllowIngress(scenarios.AddressesBut(excepted, readmitted, b), scenarios.Addresses(readmitted)))
			for _, client := range []scenarios.Host{plain, excepted, readmitted, a, b} {
				s.Hold(client, s.Direct(server, web), kit.NewOnly)
			}
			policy.Edit("app=server", scenarios.AllowIngress(scenarios.Block("::/0")))
			policy.Edit("!app", scenarios.AllowEgress(scenarios.AddressesBut(server), scenarios.Block("0.0.0.0/0")))
		})
}
