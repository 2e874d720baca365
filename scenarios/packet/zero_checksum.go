package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.OneLasting("packet/zero-checksum",
		"IPv4 datagrams that carry no checksum are delivered.",
		func(s *kit.Script) {
			s.Reported("cilium#28707")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.DNS.To(s.Pods("app", 3)))
			s.Hold(s.Client(a), app, scenarios.NoChecksum())
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.NoChecksum())
			s.Endure()
		})
}
