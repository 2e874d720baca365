package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("packet/malformed",
		"Truncated and inconsistent packets are never delivered, and do no harm to the sound ones among them.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.DNS.To(s.Pods("app", 3)))
			// Sizes make the run last for every defect, both on a tracked flow and on a new one.
			mixed := []scenarios.TrafficOption{scenarios.Only(timeline.Malformed, timeline.Held), scenarios.Sweep(48, 348, 10)}
			s.Hold(s.Client(a), app, mixed...)
			s.Hold(s.Outside(b), app.NodePort(b), mixed...)
			s.Endure()
		})
}
