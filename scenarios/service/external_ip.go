package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/external-ip",
		"An external IP works from outside and from pods.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), scenarios.ExternalIP(true))
			s.Hold(s.Outside(a), app.ExternalIP())
			s.Hold(s.Client(b), app.ExternalIP())
			s.Endure()
		})
}
