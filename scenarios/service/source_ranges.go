package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/source-ranges",
		"Only clients within the source ranges reach a load balancer, also after the ranges change.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			first, second := s.Outside(a), s.Outside(a)
			app := s.App(s.Pods("app", 3), kit.LoadBalancer, scenarios.SourceRanges(first))
			s.Hold(first, app.LoadBalancer(), scenarios.Count(1))
			s.Hold(second, app.LoadBalancer(), scenarios.Count(1))
			s.Endure()
			app.Edit(scenarios.SourceRanges(second))
			app.Edit(scenarios.SourceRanges())
		})
}
