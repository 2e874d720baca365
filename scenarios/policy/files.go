package policy

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("policy/node-holds-its-own",
		"A node holds the files of just those policies that select its pods, also as a pod is relabelled.",
		func(s *kit.Script) {
			s.Label(timeline.NativeOnly)
			a, b := s.Node("a"), s.Node("b")
			left, right := s.Pod("left", a, scenarios.WithLabels("side=left")), s.Pod("right", b, scenarios.WithLabels("side=right"))
			s.NetworkPolicy("left", "side=left", scenarios.AllowIngress(web))
			s.NetworkPolicy("right", "side=right", scenarios.AllowIngress(dns))
			s.NetworkPolicy("idle", "side=neither", scenarios.DenyEgress())
			s.Hold(left, s.Direct(right, web, dns), kit.NewOnly)
			s.Hold(right, s.Direct(left, web, dns), kit.NewOnly)
			s.Inspect(a, "policies").Matches("default/left").Lacks("default/(right|idle)")
			s.Inspect(b, "policies").Matches("default/right").Lacks("default/(left|idle)")
			s.Relabel("side=right", left)
			s.Inspect(a, "policies").Matches("default/right").Lacks("default/(left|idle)")
		})
}
