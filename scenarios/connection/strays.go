package connection

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("connection/strays",
		"Repeated, late and out-of-window segments, from either end, do not break a connection to a ClusterIP.",
		func(s *kit.Script) {
			s.Reported("kubernetes#117924")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.Web.To(s.Pods("app", 2, scenarios.On(b))))
			s.Hold(s.Client(a), app, scenarios.Strays(), scenarios.Count(2))
		})
}
