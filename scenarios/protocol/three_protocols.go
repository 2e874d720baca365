package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("protocol/three-protocols",
		"TCP, UDP and SCTP on one port reach their own backends, and dropping SCTP leaves the others.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			sctp := scenarios.SCTP(5060).To(s.Pods("sctp", 3))
			sip := s.Service("sip", kit.NodePort, scenarios.TCP(5060).To(s.Pods("tcp", 2)), scenarios.UDP(5060).To(s.Pods("udp", 2)), sctp)
			s.Hold(s.Client(a), sip, scenarios.Count(2))
			s.Hold(s.Outside(b), sip.NodePort(b).Ports(sctp))
			s.Endure()
			sip.Drop(sctp)
			sip.Edit(sctp)
		})
}
