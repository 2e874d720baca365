package udp

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("udp/scale-from-zero",
		"A UDP sender that began while its Service had no backend reaches one as soon as there is one.",
		func(s *kit.Script) {
			s.Reported("kubernetes#48370")
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("dns", 0)
			dns := s.Service("dns", kit.NodePort, kit.DNS.To(pods))
			s.Hold(s.Client(a), dns)
			s.Hold(s.Outside(b), dns.NodePort(b))
			pods.Grow(2)
		})
}
