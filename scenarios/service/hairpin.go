package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/hairpin",
		"A backend reaches its own Service, and so at times itself.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 3)
			app := s.App(pods, kit.NodePort)
			s.Hold(pods.Pod(0), app)
			s.Hold(pods.Pod(0), app.NodePort(a), scenarios.Count(1))
			s.Endure()
		})
}
