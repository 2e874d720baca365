package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Lasting("service/load-balancer",
		"A load balancer's address works from outside and from pods.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.LoadBalancer)
			s.Hold(s.Outside(a), app.LoadBalancer())
			s.Hold(s.Client(b), app.LoadBalancer())
			s.Endure()
		})
}
