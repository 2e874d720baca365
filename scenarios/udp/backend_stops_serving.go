package udp

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("udp/backend-stops-serving",
		"A UDP flow leaves a backend that stops serving and is then removed, when another is ready.",
		func(s *kit.Script) {
			s.Reported("kubernetes#125467")
			a := s.Node("a")
			pods := s.Pods("dns", 2)
			old := pods.All()
			s.Hold(s.Client(a), s.Service("dns", kit.DNS.To(pods)))
			pods.Grow(2)
			pods.Set(timeline.Stopping, old...)
			pods.Remove(old...)
		})
}
