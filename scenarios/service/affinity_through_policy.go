package service

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/affinity-through-policy",
		"Clients with affinity keep their backends when a traffic policy changes and still allows them.",
		func(s *kit.Script) {
			a := s.Node("a")
			app := s.Service("app", kit.NodePort, scenarios.Affinity(time.Hour), kit.Web.To(s.Pods("app", 3)))
			for range 3 {
				s.Hold(s.Client(a), app, kit.NewOnly)
				s.Hold(s.Outside(a), app.NodePort(a), kit.NewOnly)
			}
			app.Edit(scenarios.InternalPolicy(scenarios.Local), scenarios.ExternalPolicy(scenarios.Local))
			app.Edit(scenarios.InternalPolicy(scenarios.Cluster), scenarios.ExternalPolicy(scenarios.Cluster))
		})
}
