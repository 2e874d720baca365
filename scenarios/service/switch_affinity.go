package service

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/switch-affinity",
		"Affinity can be switched on and off under held flows, by ClusterIP and by node port.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(1))
			app.Edit(scenarios.Affinity(time.Hour))
			s.Endure()
			app.Edit(scenarios.Affinity(0))
		})
}
