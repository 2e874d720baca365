package members

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("members/foreign-slices",
		"Slices of other owners survive and get no requests, also when they have a shard's name and label.",
		func(s *kit.Script) {
			a := s.Node("a")
			own, stranger := ready(s, "own", 2, ""), s.Client(a)
			s.Apply(foreignSlice("farm.shard-1", stranger))
			s.Apply(foreignSlice("lookalike", stranger))
			farm, edge, _ := serve(s, own[0])
			s.Hold(s.Client(a), edge)
			farm.Put(append(scenarios.Placeholders("idle", 100), own[1])...)
			farm.Set(own...)
			farm.Delete()
		})
}
