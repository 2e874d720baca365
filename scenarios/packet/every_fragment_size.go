package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("packet/every-fragment-size",
		"Datagrams arrive whatever the size of their last fragment.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app, client := s.Service("app", kit.DNS.To(s.Pods("app", 2, scenarios.On(b)))), s.Client(a)
			const share = 300 // of the sizes, for each of five flows
			for first := 1453; first < 2953; first += share {
				s.Hold(client, app, scenarios.Only(timeline.Held), scenarios.Count(1), scenarios.Sweep(first, first+share-1, 1))
			}
		})
}
