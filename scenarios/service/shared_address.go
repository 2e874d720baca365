package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/shared-address",
		"Two Services share an external IP and a load balancer, on different ports and protocols, and one outlives the other.",
		func(s *kit.Script) {
			a := s.Node("a")
			outside, shared := s.Outside(a), scenarios.ExternalIP(true)
			web := s.Service("web", kit.LoadBalancer, shared, kit.Web.To(s.Pods("web", 2)))
			other := s.Service("other", kit.LoadBalancer, shared, scenarios.SharingWith(web), scenarios.TCP(443).To(s.Pods("tls", 2)), scenarios.UDP(80).To(s.Pods("quic", 2)))
			s.Hold(outside, web.LoadBalancer(), kit.NewOnly)
			s.Hold(outside, other.LoadBalancer(), scenarios.Count(1))
			s.Hold(outside, other.ExternalIP(), scenarios.Count(1))
			web.Delete()
		})
}
