package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/ip-mode-proxy",
		"A node leaves a load balancer's address alone while its ipMode is Proxy.",
		func(s *kit.Script) {
			s.Reported("cilium#40913")
			a := s.Node("a")
			app, client := s.Service("app", kit.LoadBalancer, scenarios.ProxyMode(true), kit.Web.To(s.Pods("app", 2))), s.Client(a)
			s.Hold(client, app.LoadBalancer(), kit.NewOnly)
			s.Hold(s.Outside(a), app.NodePort(a), scenarios.Count(1))
			app.Edit(scenarios.ProxyMode(false))
			app.Edit(scenarios.ProxyMode(true))
		})
}
