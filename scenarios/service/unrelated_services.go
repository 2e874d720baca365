package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/unrelated-services",
		"Other Services come and go without moving a flow.",
		func(s *kit.Script) {
			a, _ := s.Node("a"), s.Node("b")
			s.Hold(s.Client(a), s.App(s.Pods("app", 3)))
			pods := s.Pods("other", 2)
			other := s.Service("other", kit.NodePort, kit.Web.To(pods), kit.DNS.To(pods))
			pods.Replace()
			other.Delete()
		})
}
