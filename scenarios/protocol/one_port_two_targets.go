package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("protocol/one-port-two-targets",
		"One port leads to different ports of the same pods under TCP and under UDP.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("dns", 3)
			dns := s.Service("dns", scenarios.TCP(53).To(pods).Target(5353), scenarios.UDP(53).To(pods).Target(5354))
			s.Hold(s.Client(a), dns)
		})
}
