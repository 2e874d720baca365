package agent

import (
	"testing"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

func TestALargeTableIsSweptSeldomUnlessItIsPressed(t *testing.T) {
	for name, c := range map[string]struct {
		maxFlows int
		counters kernel.Counters
		upkeeps  int
	}{
		"a small table":       {1024, kernel.Counters{}, 1},
		"a large one":         {1 << 19, kernel.Counters{Opened: 1000}, 8},
		"the largest":         {1 << 24, kernel.Counters{}, mostSkipped},
		"many new flows":      {1 << 19, kernel.Counters{Opened: 1 << 15}, 1},
		"an eviction":         {1 << 19, kernel.Counters{Evicted: 1}, 1},
		"another map is full": {1 << 19, kernel.Counters{Full: map[string]uint64{"affinity": 1}}, 1},
	} {
		s, upkeeps := sweeps{maxFlows: c.maxFlows}, 1
		for !s.due(c.counters) && upkeeps < 100 {
			upkeeps++
		}
		if upkeeps != c.upkeeps {
			t.Errorf("%s: the sweep comes at upkeep %d, not %d", name, upkeeps, c.upkeeps)
		}
		if c.maxFlows > flowsPerUpkeep && s.due(c.counters) {
			t.Errorf("%s: another follows at once, though nothing has changed", name)
		}
	}
}
