package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("protocol/drop-tcp",
		"Dropping TCP from a port, and adding it again, leaves UDP on that port untouched.",
		func(s *kit.Script) {
			s.Reported("cilium#9207")
			a := s.Node("a")
			tcp := scenarios.TCP(53).To(s.Pods("tcp", 3))
			dns := s.Service("dns", tcp, scenarios.UDP(53).To(s.Pods("udp", 3)))
			s.Hold(s.Client(a), dns)
			dns.Drop(tcp)
			dns.Edit(tcp)
		})
}
