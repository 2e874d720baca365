package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("packet/size-sweep",
		"Payloads of many sizes up to a full packet, and long TCP messages, arrive unchanged.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app, scenarios.Count(1), scenarios.Sweep(48, 1452, 39))
			s.Hold(s.Outside(b), app.NodePort(b).Ports(kit.Web), scenarios.Count(2), scenarios.Sizes(1447, 1448, 1449, 9001, 60000))
			s.Endure()
		})
}
