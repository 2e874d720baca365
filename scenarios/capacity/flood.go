package capacity

import (
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("capacity/flood",
		"A flood of datagrams that are never answered keeps no new connection out, and ends no flow.",
		func(s *kit.Script) {
			s.Pin("native:v3,max-flows=1024")
			a := s.Node("a")
			app, client := s.App(s.Pods("app", 3)), s.Client(a)
			s.Hold(client, app, scenarios.Only(timeline.Held), scenarios.Count(3))
			s.Hold(client, app.ClusterIP().Ports(kit.Web), kit.NewOnly)
			s.Together("send more datagrams than the table holds", func() {
				flooder := s.Client(a)
				for range 10 {
					s.Hold(flooder, app.ClusterIP().Ports(kit.DNS), scenarios.Only(timeline.OneShot))
				}
				s.Inspect(a, "metrics").Matches(`throughline_flows_evicted_total [1-9]`)
			})
			s.Wait(200 * time.Millisecond)
		})
}
