package members

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("members/pruned-while-down",
		"Shards that go stale while the controller is down are pruned, and a restart with no change writes nothing.",
		func(s *kit.Script) {
			a, controller := s.Node("a"), s.Controller(timeline.MembersController)
			stay, leave := ready(s, "stay", 2, ""), ready(s, "went", 1, "")
			farm, edge, _ := serve(s, slices.Concat(scenarios.Placeholders("idle", 200), stay, leave)...)
			other := s.NetworkService("other", port, stay...)
			s.Hold(s.Client(a), edge)
			s.Crash(controller)
			s.Kill(controller)
			s.Together("shrink one NetworkService and delete another", func() {
				farm.Set(stay...)
				other.Delete()
			})
			s.Start(controller)
		})
}
