package members

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("members/drain-and-refill",
		"Draining and refilling a NetworkService never recreates shard zero.",
		func(s *kit.Script) {
			a := s.Node("a")
			all := ready(s, "farm", 3, "")
			farm, edge, _ := serve(s, all...)
			s.Hold(s.Client(a), edge)
			farm.Set()
			farm.Set(all...)
		})
}
