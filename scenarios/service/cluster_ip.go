package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Lasting("service/cluster-ip",
		"A ClusterIP reaches every ready backend from pods on any node.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3))
			s.Hold(s.Client(a), app)
			s.Hold(s.Client(b), app)
			s.Endure()
		})
}
