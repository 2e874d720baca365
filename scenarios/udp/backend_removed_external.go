package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/backend-removed-external",
		"UDP flows to a load balancer's address and to an external IP leave a removed backend.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("dns", 3)
			dns := s.Service("dns", kit.LoadBalancer, scenarios.ExternalIP(true), kit.DNS.To(pods))
			s.Hold(s.Outside(a), dns.LoadBalancer())
			s.Hold(s.Outside(b), dns.ExternalIP())
			pods.Replace()
		})
}
