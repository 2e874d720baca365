package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/http-method",
		"A rule for another method takes no request, and one for the right method outranks a rule for any.",
		func(s *kit.Script) {
			a := s.Node("a")
			one := scenarios.Forward(s.Service("one", kit.Web.To(s.Pods("one", 1))).Backend(80))
			two := scenarios.Forward(s.Service("two", kit.Web.To(s.Pods("two", 1))).Backend(80))
			edge := s.Gateway("edge", scenarios.HTTPListener(80))
			route := edge.HTTPRoute("web", one, two.Method("GET"))
			s.Hold(s.Client(a), edge)
			route.Set(one, two.Method("POST"))
		})
}
