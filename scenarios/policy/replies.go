package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("policy/replies",
		"Answers, fragments, ICMP errors and refusals pass pods that are shut off in that direction, also on flows that are older than the policy.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 2, scenarios.On(b), scenarios.WithLabels("app=server"), scenarios.BehindMTU(1300)))
			empty := s.Service("empty", kit.Web.To(s.Pods("none", 0)), kit.DNS)
			client := s.Pod("client", a, scenarios.WithLabels("app=client"))
			s.Controller(timeline.PolicyController)
			s.Hold(client, app, few)
			s.Hold(client, empty, kit.NewOnly)
			s.NetworkPolicy("client", "app=client", scenarios.DenyIngress())
			s.NetworkPolicy("server", "app=server", scenarios.DenyEgress(), scenarios.AllowIngress(web, dns))
			s.Hold(client, app.ClusterIP().Ports(kit.Web), scenarios.Sizes(6000), few)
			s.Hold(s.Pod("bulk", a, scenarios.WithLabels("app=client")), s.Direct(s.Pod("wide", b, scenarios.WithLabels("app=server")), dns), scenarios.Sizes(4000), few)
		})
}
