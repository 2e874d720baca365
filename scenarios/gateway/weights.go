package gateway

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/weights",
		"Traffic divides 70 to 30 whatever the backends' sizes, weight zero gets nothing, and held flows stay when weights change.",
		func(s *kit.Script) {
			a := s.Node("a")
			large, small, none := s.App(s.Pods("app", 3)), service(s, "default", "small"), service(s, "default", "none")
			edge := newEdge(s, share{small, 70}, share{large, 30}, share{none, 0})
			s.Hold(s.Client(a), edge)
			edge.forward(s, "set every weight to zero", share{small, 0}, share{large, 0})
			edge.forward(s, "give one backend all", share{small, 0}, share{large, 1})
			edge.forward(s, "give the other a fifth", share{large, 800_000}, share{small, 200_001})
		})
}
