package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/pod-address-reused",
		"When a dead backend's address goes to a pod of another Service, the first Service's traffic does not follow it.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods, others := s.Pods("app", 3), s.Pods("other", 1)
			client, dead := s.Client(a), pods.Pod(0)
			app, other := s.App(pods), s.Service("other", kit.Web.To(others), kit.DNS.To(others))
			traffic := s.Hold(client, app)
			s.Hold(client, other, kit.NewOnly)
			s.KillPod(dead).MustBreak(traffic)
			pods.Remove(dead)
			others.Grow(1, scenarios.AtAddressOf(dead))
		})
}
