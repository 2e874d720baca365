package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("packet/every-size",
		"Payloads of every size up to a full packet arrive unchanged.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app, client := s.App(s.Pods("app", 2, scenarios.On(b))), s.Client(a)
			const share = 281 // of the sizes, for each of five flows
			for first := timeline.MinSize; first < 1452; first += share {
				s.Hold(client, app, scenarios.Only(timeline.Held), scenarios.Count(1), scenarios.Sweep(first, first+share-1, 1))
			}
		})
}
