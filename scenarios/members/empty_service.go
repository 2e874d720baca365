package members

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("members/empty-service",
		"An empty NetworkService keeps shard zero and answers 503, a missing one 500, and each only on its own rule.",
		func(s *kit.Script) {
			a := s.Node("a")
			farm, edge, web := serve(s, ready(s, "farm", 2, "")...)
			frail := s.NetworkService("frail", port)
			web.Set(scenarios.Forward(farm.Backend(port)), scenarios.Forward(frail.Backend(port)).Prefix("/frail"))
			s.Hold(s.Client(a), edge.Requests(80, "/", "/frail"))
			frail.Set(ready(s, "frail", 2, "")...)
			frail.Set()
			frail.Delete()
		})
}
