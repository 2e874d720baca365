package slices

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("slices/unready",
		"A backend that is not ready gets no new connection, until it is ready again.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods))
			pods.Set(timeline.Unready, pods.Pod(0))
			s.Endure()
			pods.Set(timeline.Ready, pods.Pod(0))
		})
}
