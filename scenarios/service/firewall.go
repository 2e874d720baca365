package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("service/firewall",
		"Services work on nodes that drop what conntrack finds invalid, as firewalld and Calico make them.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 2)
			app := s.App(pods, kit.NodePort)
			local := s.Service("local", kit.NodePort, scenarios.TCP(81).To(s.Pods("host", 2, scenarios.HostNetwork())))
			client, outside := s.Client(a), s.Outside(b)
			s.Firewall()
			for _, svc := range []*scenarios.Service{app, local} {
				one := scenarios.Count(1)
				s.Hold(client, svc, one)
				s.Hold(client, svc.NodePort(a), one)
				s.Hold(pods.Pod(0), svc, one)
				s.Hold(a, svc, one)
				s.Hold(a, svc.NodePort(a), one)
				s.Hold(outside, svc.NodePort(b), one)
			}
			s.Endure()
		})
}
