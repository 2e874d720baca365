package node

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("node/drain",
		"A node that is drained keeps serving its node ports, while its backends terminate and move.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 4)
			app, evicted := s.Service("app", kit.NodePort, kit.Web.To(pods)), pods.All(a)
			s.Hold(s.Outside(a), app.NodePort(a))
			s.Drain(a)
			pods.Set(timeline.Terminating, evicted...)
			pods.Grow(2, scenarios.On(b))
			pods.Remove(evicted...)
			s.Uncordon(a)
		})
}
