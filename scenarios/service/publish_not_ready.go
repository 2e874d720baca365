package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("service/publish-not-ready",
		"With publishNotReadyAddresses, endpoints that are not ready or are terminating take new connections.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			app := s.Service("app", scenarios.PublishNotReady(true), kit.Web.To(pods))
			s.Hold(s.Client(a), app)
			pods.Set(timeline.Unready, pods.Pod(0))
			pods.Set(timeline.Stopping, pods.Pod(1))
			app.Edit(scenarios.PublishNotReady(false))
		})
}
