package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/api-outage",
		"Traffic flows through an API outage, and what changed meanwhile is followed afterwards.",
		func(s *kit.Script) {
			s.Reported("cilium#48050")
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods))
			s.StopAPI(a)
			pods.Replace()
			s.StartAPI(a)
		})
}
