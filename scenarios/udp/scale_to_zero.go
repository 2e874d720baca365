package udp

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("udp/scale-to-zero",
		"A UDP sender that keeps going stops reaching the old backends when its Service scales to zero.",
		func(s *kit.Script) {
			s.Reported("kubernetes#139628")
			a := s.Node("a")
			pods := s.Pods("dns", 2)
			s.Hold(s.Client(a), s.Service("dns", kit.DNS.To(pods)))
			pods.Remove(pods.All()...)
		})
}
