package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/backend-removed-node-port",
		"UDP flows from outside to a node port leave a removed backend.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("dns", 3)
			dns := s.Service("dns", kit.NodePort, kit.DNS.To(pods))
			s.Hold(s.Outside(a), dns.NodePort(a), scenarios.Count(4))
			pods.Remove(pods.Pod(0))
			pods.Replace()
		})
}
