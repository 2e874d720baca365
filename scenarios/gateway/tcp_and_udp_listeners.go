package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("gateway/tcp-and-udp-listeners",
		"TCP and UDP listeners on one port both work and reach their own backends, from inside and outside, and either outlives the other.",
		func(s *kit.Script) {
			s.Reported("aws-load-balancer-controller#4405")
			a, _ := s.Node("a"), s.Node("b")
			dns := s.Service("dns", scenarios.TCP(53).To(s.Pods("tcp", 2)), scenarios.UDP(53).To(s.Pods("udp", 2)))
			tcp, udp := scenarios.TCPListener(53), scenarios.UDPListener(53)
			edge := s.Gateway("edge", tcp, udp)
			edge.TCPRoute("stream", scenarios.Forward(dns.Backend(53)))
			edge.UDPRoute("datagrams", scenarios.Forward(dns.Backend(53)))
			s.Hold(s.Client(a), edge, few)
			s.Hold(s.Outside(a), edge, few)
			edge.Set(tcp)
			edge.Set(tcp, udp)
			edge.Set(udp)
		})
}
