package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("service/tuple-reused",
		"A client that connects again from the same port gets a present backend, never a pod that took an old one's place elsewhere.",
		func(s *kit.Script) {
			s.Reported("cilium#17729")
			a := s.Node("a")
			pods, others := s.Pods("app", 2), s.Pods("other", 1)
			app := s.Service("app", kit.Web.To(pods))
			s.Service("other", kit.Web.To(others))
			client := s.Client(a)
			first := s.Hold(client, app, scenarios.Only(timeline.Held), scenarios.FromPort(20000))
			s.Endure()
			first.Stop()
			pods.Replace()
			others.Grow(2)
			s.Hold(client, app, scenarios.Only(timeline.Held, timeline.New), scenarios.FromPort(20000))
		})
}
