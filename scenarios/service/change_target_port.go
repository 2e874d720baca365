package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/change-target-port",
		"When the target port changes, new connections and UDP flows move to the new one.",
		func(s *kit.Script) {
			s.Reported("kubernetes#130542")
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods))
			pods.Listen(7070)
		})
}
