package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("protocol/host-ports",
		"Host ports of one number are told apart by host IP and protocol, and deleting one pod leaves the others.",
		func(s *kit.Script) {
			s.Reported("cilium#14287")
			a, b := s.Node("a"), s.Node("b")
			first, tcp := s.HostPort(a, timeline.Primary, scenarios.TCP(5432))
			_, udp := s.HostPort(a, timeline.Primary, scenarios.UDP(5432))
			_, secondary := s.HostPort(a, timeline.Secondary, scenarios.TCP(5432))
			_, everywhere := s.HostPort(a, "", scenarios.TCP(5433), scenarios.UDP(5433))
			client, outside := s.Client(b), s.Outside(a)
			for _, port := range []scenarios.Frontend{tcp, udp, secondary, everywhere.At(timeline.Secondary)} {
				s.Hold(outside, port, scenarios.Count(1))
			}
			s.Hold(client, everywhere, scenarios.Count(1))
			s.Endure()
			s.DeletePod(first)
		})
}
