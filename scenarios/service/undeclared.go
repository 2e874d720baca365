package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/undeclared",
		"Ports, protocols and addresses that no Service has stay unanswered, on every way in.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods, client, outside := s.Pods("app", 2), s.Client(a), s.Outside(a)
			app := s.App(pods, kit.LoadBalancer, scenarios.ExternalIP(true))
			// The target is not to see this Service, which only lends its addresses and node ports.
			ghost := s.Service("ghost", kit.LoadBalancer, kit.Web.To(pods), kit.DNS.To(pods), scenarios.Labelled("service.kubernetes.io/service-proxy-name", "nobody"))
			others := []scenarios.Port{scenarios.TCP(79), scenarios.TCP(81), scenarios.TCP(8080), scenarios.UDP(54), scenarios.UDP(80), scenarios.TCP(53)}
			s.Hold(client, app, kit.NewOnly)
			s.Hold(client, app.ClusterIP().Ports(others...), kit.NewOnly)
			s.Hold(outside, app.LoadBalancer().Ports(others...), kit.NewOnly)
			s.Hold(outside, app.ExternalIP().Ports(others...), kit.NewOnly)
			s.Hold(client, ghost, kit.NewOnly)
			s.Hold(outside, ghost.LoadBalancer(), kit.NewOnly)
			s.Hold(outside, ghost.NodePort(a), kit.NewOnly)
		})
}
