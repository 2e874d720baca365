package udp

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/service-deleted",
		"UDP flows stop reaching the backends of a deleted Service.",
		func(s *kit.Script) {
			s.Reported("kubernetes#141371")
			a, b := s.Node("a"), s.Node("b")
			dns := s.Service("dns", kit.NodePort, kit.DNS.To(s.Pods("dns", 2)))
			s.Hold(s.Client(a), dns)
			s.Hold(s.Outside(b), dns.NodePort(b))
			dns.Delete()
		})
}
