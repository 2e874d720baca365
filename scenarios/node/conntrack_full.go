package node

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("node/conntrack-full",
		"While a node's conntrack table is full, its open flows go on, and new ones succeed again afterwards.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 3), kit.NodePort)
			s.Firewall(a)
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(a), app.NodePort(a), scenarios.Count(2))
			s.FillConntrack(a)
			s.FreeConntrack(a)
		})
}
