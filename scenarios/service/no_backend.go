package service

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/no-backend",
		"A Service with no backend refuses connections, and takes them again once it has one.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureReject)
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 0)
			app := s.App(pods, kit.LoadBalancer)
			s.Hold(s.Client(a), app, kit.NewOnly)
			s.Hold(s.Outside(b), app.NodePort(b), kit.NewOnly)
			s.Hold(s.Outside(b), app.LoadBalancer(), kit.NewOnly)
			s.Endure()
			pods.Grow(2)
			pods.Remove(pods.All()...)
		})
}
