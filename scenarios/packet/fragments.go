package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("packet/fragments",
		"All fragments of a datagram reach the same backend, and those of its answer come back.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.DNS.To(s.Pods("app", 3)))
			sizes := scenarios.Sizes(1453, 1473, 48, 2961, 8000)
			s.Hold(s.Client(a), app, scenarios.Count(1), sizes)
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(1), sizes)
			s.Endure()
		})
}
