package protocol

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("protocol/any-migrated",
		"The third generation migrates ANY entries under held flows, and from then on refuses the undeclared protocol.",
		func(s *kit.Script) {
			s.Pin("native:v1")
			a := s.Node("a")
			app := s.App(s.Pods("app", 3))
			client := s.Client(a)
			s.Hold(client, app)
			s.Switch("native:v2")
			s.Switch("native:v3")
			s.Inspect(a, "services").Matches(`default/app \S+:80/TCP`).Lacks(`/ANY`).Else(timeline.Separation)
			s.Hold(client, app.ClusterIP().Ports(scenarios.UDP(80), scenarios.TCP(53)), kit.NewOnly)
		})
}
