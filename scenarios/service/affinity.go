package service

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/affinity",
		"With ClientIP affinity, each client keeps one backend, by ClusterIP and by node port, until that backend leaves.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 4)
			app := s.App(pods, kit.NodePort, scenarios.Affinity(time.Hour))
			for range 2 {
				s.Hold(s.Client(a), app, scenarios.Count(1))
				s.Hold(s.Outside(b), app.NodePort(b), kit.NewOnly)
			}
			s.Endure()
			pods.Grow(1)
			pods.Replace()
		})
}
