package service

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/node-port-secondary",
		"A node port answers on an address that the Node object does not list.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Hold(s.Outside(a), app.NodePort(a).At(timeline.Secondary))
			s.Endure()
		})
}
