package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("protocol/drop-udp",
		"Dropping UDP from a port, and adding it again, leaves TCP on that port untouched.",
		func(s *kit.Script) {
			s.Reported("cilium#9207")
			a := s.Node("a")
			udp := scenarios.UDP(53).To(s.Pods("udp", 3))
			dns := s.Service("dns", scenarios.TCP(53).To(s.Pods("tcp", 3)), udp)
			s.Hold(s.Client(a), dns)
			dns.Drop(udp)
			dns.Edit(udp)
		})
}
