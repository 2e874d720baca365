package connection

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("connection/strays-at-node-port",
		"Repeated, late and out-of-window segments, from either end, do not break a connection to a node port.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2, scenarios.On(b))))
			s.Hold(s.Outside(a), app.NodePort(a), scenarios.Strays(), scenarios.Count(2))
		})
}
