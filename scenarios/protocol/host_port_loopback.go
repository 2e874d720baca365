package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.OneLasting("protocol/host-port-loopback",
		"A host port on 127.0.0.1 is told apart from the same port on the node's address, as Kubernetes' conformance test demands.",
		func(s *kit.Script) {
			s.Reported("cilium#14287")
			a := s.Node("a")
			first, loopback := s.HostPort(a, timeline.Loopback, scenarios.TCP(5432))
			_, tcp := s.HostPort(a, timeline.Primary, scenarios.TCP(5432))
			_, udp := s.HostPort(a, timeline.Primary, scenarios.UDP(5432))
			for _, port := range []scenarios.Frontend{loopback, tcp, udp} {
				s.Hold(a, port, scenarios.Count(1))
			}
			s.Endure()
			s.DeletePod(first)
		})
}
