package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("protocol/tcp-and-udp-on-one-port",
		"TCP and UDP on one port reach their own backends, by ClusterIP and by node port.",
		func(s *kit.Script) {
			s.Reported("cilium#9207")
			a, b := s.Node("a"), s.Node("b")
			dns := s.Service("dns", kit.NodePort, scenarios.TCP(53).To(s.Pods("tcp", 3)), scenarios.UDP(53).To(s.Pods("udp", 3)))
			s.Hold(s.Client(a), dns)
			s.Hold(s.Outside(b), dns.NodePort(b))
			s.Endure()
		})
}
