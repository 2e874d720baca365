package slices

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("slices/slices-outlive-service",
		"Slices that are left after their Service is deleted carry no new connection, and are used again when it is back.",
		func(s *kit.Script) {
			a := s.Node("a")
			app := s.App(s.Pods("app", 3))
			s.Hold(s.Client(a), app, kit.NewOnly)
			app.Orphan()
			app.Create()
		})
}
