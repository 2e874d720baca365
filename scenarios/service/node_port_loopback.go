package service

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.OneLasting("service/node-port-loopback",
		"A node port answers on 127.0.0.1.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(a, app.NodePort(a).At(timeline.Loopback))
			s.Endure()
		})
}
