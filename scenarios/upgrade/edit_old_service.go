package upgrade

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("upgrade/edit-old-service",
		"A Service that was made on the old build can be edited on the new one, and still serves the cluster's own clients.",
		func(s *kit.Script) {
			s.Reported("cilium#39358")
			a, _ := s.Node("a"), s.Node("b")
			app := s.App(s.Pods("app", 4), kit.LoadBalancer)
			client := s.Client(a)
			s.Hold(client, app, scenarios.Count(1))
			s.Hold(client, app.LoadBalancer())
			s.Upgrade()
			app.Edit(scenarios.ExternalPolicy(scenarios.Local))
		})
}
