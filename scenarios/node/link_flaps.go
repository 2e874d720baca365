package node

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("node/link-flaps",
		"While a node's link flaps, flows that do not cross it go on, and all is well again afterwards.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 4), kit.NodePort)
			traffic := s.Hold(s.Client(a), app).And(s.Hold(s.Outside(b), app.NodePort(b), kit.NewOnly))
			for range 2 {
				s.LinkDown(b).MustBreak(traffic)
				s.LinkUp(b)
			}
		})
}
