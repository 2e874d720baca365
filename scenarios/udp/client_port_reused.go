package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("udp/client-port-reused",
		"A UDP client that comes back on the same port, after the backends were replaced, reaches a present one.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("dns", 3)
			dns, client := s.Service("dns", kit.DNS.To(pods)), s.Client(a)
			s.Hold(s.Client(a), dns, kit.NewOnly)
			s.Hold(client, dns, kit.HeldOnly, scenarios.FromPort(20000)).Stop()
			pods.Replace()
			s.Hold(client, dns, kit.HeldOnly, scenarios.FromPort(20000))
		})
}
