package members

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("members/family-changes",
		"One member with an IPv6 address, in the last shard, moves every shard to IPv6 and back, and no request fails.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("pod", 2)
			farm, edge, _ := serve(s, append(scenarios.Placeholders("idle", 100), scenarios.Members("", pods.All()...)...)...)
			s.Hold(s.Client(a), edge)
			farm.Put(scenarios.Member{Pod: pods.Pod(1), Families: []timeline.Family{timeline.IPv4, timeline.IPv6}})
			farm.Put(scenarios.Member{Pod: pods.Pod(1)})
		})
}
