package members

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("members/shrink-and-grow",
		"From 101 members to 50, to 101 and to a Service, every member gets requests, none fails, and no shard is left.",
		func(s *kit.Script) {
			s.Reported("kubernetes#105987")
			a := s.Node("a")
			all, plain := ready(s, "member", 101, ""), s.App(s.Pods("app", 2))
			farm, edge, web := serve(s, all...)
			s.Hold(s.Client(a), edge)
			farm.Set(all[51:]...)
			farm.Set(all...)
			web.Set(scenarios.Forward(plain.Backend(80)))
			farm.Delete()
		})
}
