package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("packet/ip-options",
		"Packets with IPv4 options or IPv6 extension headers are balanced like any other.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Client(a), app, scenarios.Count(1), scenarios.IPOptions())
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(1), scenarios.IPOptions())
			s.Endure()
		})
}
