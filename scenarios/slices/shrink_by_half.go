package slices

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.One("slices/shrink-by-half",
		"A Service that shrinks from 101 backends in two slices to 50 sends nothing to those that went.",
		func(s *kit.Script) {
			s.Reported("kubernetes#105987")
			a := s.Node("a")
			full, rest := s.Pods("full", 100), s.Pods("rest", 1)
			app := s.Service("app", kit.Web.To(full, rest))
			s.Hold(s.Client(a), app)
			s.Together("shrink to 50 backends", func() {
				full.Remove(full.All()[50:]...)
				app.Edit(kit.Web.To(full))
			})
		})
}
