package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("protocol/load-balancer-protocols",
		"A load balancer's address and an external IP serve both protocols of one port, each from its own backends.",
		func(s *kit.Script) {
			s.Reported("aws-load-balancer-controller#4405")
			a, b := s.Node("a"), s.Node("b")
			dns := s.Service("dns", kit.LoadBalancer, scenarios.ExternalIP(true),
				scenarios.UDP(53).To(s.Pods("udp", 3)), scenarios.TCP(53).To(s.Pods("tcp", 3)))
			s.Hold(s.Outside(a), dns.LoadBalancer())
			s.Hold(s.Outside(b), dns.ExternalIP())
		})
}
