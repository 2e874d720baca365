package generate

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	// Families take their turns by name. This one's step must follow the declarations of the others.
	register(family{
		name: "wall", needs: []timeline.Feature{timeline.FeatureFirewall}, percent: 6,
		setup: func(g *generator) { g.do((*scenarios.Script).Firewall, g.s) },
	})
}
