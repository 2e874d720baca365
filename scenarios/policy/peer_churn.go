package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/peer-churn",
		"As peers come, go and are relabelled, with their namespaces, only address sets are written, and no flow that stays allowed is harmed.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			s.Families(timeline.IPv4, timeline.IPv6)
			server := s.Direct(s.Pod("server", a, scenarios.WithLabels("app=server")), web, dns)
			friend := s.Pod("friend", b, scenarios.WithLabels("role=friend"))
			guest := s.Pod("guest", b, scenarios.WithLabels("role=friend"), scenarios.InNamespace("guests"))
			s.NetworkPolicy("server", "app=server", scenarios.AllowIngress(scenarios.Peers("role=friend")),
				scenarios.AllowIngress(scenarios.Peers("role=admin")), scenarios.AllowIngress(scenarios.PeersIn("trusted", "role=friend")))
			s.Hold(friend, server, few)
			s.Hold(guest, server, kit.NewOnly)
			s.Relabel("role=admin", friend)
			s.Relabel("role=friend", friend)
			s.LabelNamespace("guests", "trusted=yes")
			late := s.Pod("late", a, scenarios.WithLabels("role=friend"))
			visit := s.Hold(late, server, kit.NewOnly)
			s.Relabel("role=former", friend)
			visit.Stop()
			s.KillPod(late)
			s.Hold(s.Pod("heir", a, scenarios.AtAddressOf(late)), server, kit.NewOnly)
		})
}
