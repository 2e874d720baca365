package gateway

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.OneLasting("gateway/routes-follow-backends",
		"Routes follow their Services' endpoints and move to another Service with no failed connection.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			pods := s.Pods("old", 2)
			idle := s.Pods("idle", 1)
			idle.Set(timeline.Unready, idle.All()...)
			old, fresh := s.App(pods), s.Pods("fresh", 2)
			next := s.Service("next", kit.Web.To(idle, fresh), kit.DNS.To(idle, fresh))
			edge := newEdge(s, share{old, 1})
			s.Hold(s.Client(a), edge, few)
			pods.Set(timeline.Terminating, pods.Pod(0))
			s.Endure()
			edge.forward(s, "move every route to next", share{next, 1})
		})
}
