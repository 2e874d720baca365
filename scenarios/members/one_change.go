package members

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("members/one-change",
		"Among 300 members, those of every shard get requests, and a change of one rewrites at most two shards.",
		func(s *kit.Script) {
			a := s.Node("a")
			// By name, one ready member falls into each shard.
			early, middle, late := ready(s, "b", 1, ""), ready(s, "d", 1, ""), ready(s, "f", 1, "")
			before, between, after := scenarios.Placeholders("a", 99), scenarios.Placeholders("c", 99), scenarios.Placeholders("e", 99)
			farm, edge, _ := serve(s, slices.Concat(before, early, between, middle, after, late)...)
			s.Hold(s.Client(a), edge)
			farm.Remove(before[0])
			farm.Put(before[0])
			farm.Put(ready(s, "a-0", 1, "")...)
			farm.Put(scenarios.Member{Pod: middle[0].Pod, Unready: true})
			farm.Remove(early...)
		})
}
