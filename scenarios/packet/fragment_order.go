package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("packet/fragment-order",
		"A datagram arrives in whatever order its fragments come.",
		func(s *kit.Script) {
			s.Reported("cilium#25709")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.DNS.To(s.Pods("app", 3)))
			options := []scenarios.TrafficOption{scenarios.Count(1), scenarios.Sizes(48, 1473, 2961, 8000), scenarios.Reordered()}
			s.Hold(s.Client(a), app, options...)
			s.Hold(s.Outside(b), app.NodePort(b), options...)
			s.Endure()
		})
}
