package udp

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("udp/publish-not-ready",
		"With publishNotReadyAddresses, UDP flows stay on endpoints that are not ready when another Service changes.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods, others := s.Pods("dns", 3), s.Pods("other", 1)
			pods.Set(timeline.Unready, pods.Pod(0), pods.Pod(1))
			s.Service("other", kit.DNS.To(others))
			s.Hold(s.Client(a), s.Service("dns", scenarios.PublishNotReady(true), kit.DNS.To(pods)), kit.HeldOnly, scenarios.Count(8))
			others.Grow(1)
		})
}
