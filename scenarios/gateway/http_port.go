package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/http-port",
		"A route that names a port attaches to the listeners of that port alone.",
		func(s *kit.Script) {
			a := s.Node("a")
			one := scenarios.Forward(s.Service("one", kit.Web.To(s.Pods("one", 1))).Backend(80))
			two := scenarios.Forward(s.Service("two", kit.Web.To(s.Pods("two", 1))).Backend(80))
			edge := s.Gateway("edge", scenarios.HTTPListener(80), scenarios.HTTPListener(8080))
			route := edge.HTTPRoute("web", scenarios.OnPort(80), one)
			s.Hold(s.Client(a), edge)
			route.Set(scenarios.OnPort(8080), two)
		})
}
