package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("udp/backend-removed",
		"UDP flows, connected or not, leave a removed backend, and those on other backends stay.",
		func(s *kit.Script) {
			s.Reported("cilium#48244", "cilium#48564")
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("dns", 3)
			s.Hold(s.Client(a), s.Service("dns", kit.DNS.To(pods)), scenarios.Count(6))
			s.Endure()
			pods.Remove(pods.Pod(0))
			pods.Replace()
		})
}
