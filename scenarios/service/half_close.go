package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/half-close",
		"A client that has closed its sending side still gets its answer.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2)))
			s.Hold(s.Client(a), app, scenarios.HalfClose())
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.HalfClose())
		})
}
