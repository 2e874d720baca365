package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/address-reused",
		"A Service that takes over a deleted one's address gets its traffic, UDP flows included.",
		func(s *kit.Script) {
			a := s.Node("a")
			app := s.App(s.Pods("app", 3))
			s.Hold(s.Client(a), app)
			s.Together("give the address to another Service", func() {
				app.Delete()
				pods := s.Pods("heir", 3)
				s.Service("heir", scenarios.AddressOf(app), kit.Web.To(pods), kit.DNS.To(pods))
			})
		})
}
