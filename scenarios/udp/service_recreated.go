package udp

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/service-recreated",
		"UDP flows that began while their Service was deleted find its backends when it is recreated.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			dns, client, outside := s.Service("dns", kit.NodePort, kit.DNS.To(s.Pods("dns", 2))), s.Client(a), s.Outside(b)
			s.Hold(client, dns, kit.NewOnly)
			dns.Delete()
			s.Hold(client, dns, kit.HeldOnly)
			s.Hold(outside, dns.NodePort(b))
			dns.Create()
		})
}
