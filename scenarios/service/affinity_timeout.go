package service

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("service/affinity-timeout",
		"Clients that were idle for longer than the affinity timeout are balanced afresh.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureAffinityTimeout)
			a := s.Node("a")
			app := s.Service("app", kit.Web.To(s.Pods("app", 4)), scenarios.Affinity(2*time.Second))
			// By luck alone, 15 clients would all meet the same one of 4 backends again once in a billion runs.
			var clients []*scenarios.Pod
			for range 15 {
				clients = append(clients, s.Client(a))
			}
			visit := func() *scenarios.Traffic {
				traffic := s.Hold(clients[0], app, kit.NewOnly)
				for _, client := range clients[1:] {
					traffic = traffic.And(s.Hold(client, app, kit.NewOnly))
				}
				return traffic
			}
			before := visit()
			before.Stop()
			s.Wait(3500 * time.Millisecond)
			s.Check("some client moves", kit.SomeMoves(before.Flows(), visit().Flows()))
		})
}
