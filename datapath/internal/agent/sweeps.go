package agent

import (
	"maps"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

const (
	// flowsPerUpkeep is how much of the flow table one upkeep pays for. A sweep takes as long as the table is large, however empty it is.
	flowsPerUpkeep = 1 << 16
	// mostSkipped bounds how long expired flows stay in a very large table.
	mostSkipped = 10
	// busyShare is the part of the table that may be opened between two sweeps.
	busyShare = 16
)

// sweeps spaces the sweeps of a large flow table for as long as it has room to spare.
type sweeps struct {
	maxFlows, skipped int
	// last has the counters at the last sweep.
	last kernel.Counters
}

// due is asked at each upkeep.
func (s *sweeps) due(now kernel.Counters) bool {
	s.skipped++
	pressed := now.Evicted > s.last.Evicted || !maps.Equal(now.Full, s.last.Full) || now.Opened-s.last.Opened >= uint64(s.maxFlows/busyShare)
	if !pressed && s.skipped < min(s.maxFlows/flowsPerUpkeep, mostSkipped) {
		return false
	}
	s.skipped, s.last = 0, now
	return true
}
