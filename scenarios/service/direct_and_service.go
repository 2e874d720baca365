package service

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/direct-and-service",
		"A client reaches one backend both directly and through its Service, from the same ports, and every flow is kept apart.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureAnySourcePort)
			a, b := s.Node("a"), s.Node("b")
			for i, home := range []*scenarios.Node{a, b} {
				pods, client := s.Pods("app-"+home.Name(), 1, scenarios.On(home), scenarios.Listening(8080)), s.Client(a)
				app := s.Service("app-"+home.Name(), kit.Web.To(pods))
				ways := []scenarios.Destination{s.Direct(pods.Pod(0), scenarios.TCP(8080)), app}
				s.Hold(client, ways[i], scenarios.Only(timeline.Held), scenarios.Count(2), scenarios.FromPort(40000))
				s.Wait(time.Millisecond) // so that those connections come first
				s.Hold(client, ways[1-i], scenarios.Only(timeline.Held), scenarios.Count(2), scenarios.FromPort(40000))
			}
			s.Endure()
		})
}
