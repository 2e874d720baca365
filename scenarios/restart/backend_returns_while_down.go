package restart

import (
	"time"

	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("restart/backend-returns-while-down",
		"A backend that left just before the target was killed, and is back when it starts, takes its share of connections again.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(pods)))
			// In one step, no canary comes between, whose changes would let the target finish tidying up.
			s.Together("turn a backend unready, and then kill -9 the target", func() {
				pods.Set(timeline.Unready, pods.Pod(0))
				s.Wait(1500 * time.Millisecond)
				s.Kill(a)
			})
			pods.Set(timeline.Ready, pods.Pod(0))
			s.Start(a)
		})
}
