package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/even-shares",
		"Each ready backend gets between a third of and twice its share of the new connections, of each protocol.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app, client := s.App(s.Pods("app", 3)), s.Client(a)
			for range 3 {
				s.Hold(client, app, kit.NewOnly, scenarios.Sample(600))
			}
		})
}
