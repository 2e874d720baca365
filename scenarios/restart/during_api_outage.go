package restart

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("restart/during-api-outage",
		"A target that starts while the API is down keeps what it finds, and catches up when the API is back.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.App(pods))
			s.StopAPI(a)
			s.Crash(a)
			pods.Grow(1)
			s.Wait(kit.Temptation)
			s.StartAPI(a)
		})
}
