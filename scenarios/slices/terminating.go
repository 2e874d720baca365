package slices

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("slices/terminating",
		"A terminating backend keeps its connections, and takes new ones only while it is serving and none is ready.",
		func(s *kit.Script) {
			s.Reported("cilium#23744")
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 2)
			old := pods.All()
			app := s.App(pods, kit.NodePort)
			s.Hold(s.Outside(a), app.NodePort(a))
			pods.Set(timeline.Terminating, old...)
			s.Endure()
			pods.Grow(2)
			pods.Set(timeline.Stopping, old...)
			pods.Remove(old...)
		})
}
