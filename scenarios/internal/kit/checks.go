package kit

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// SomeMoves checks that at least one flow of after ends on another backend than its counterpart of before.
func SomeMoves(before, after []string) func(*history.History) []history.Violation {
	return func(h *history.History) []history.Violation {
		for i := range before {
			if lastPod(h, before[i]) != lastPod(h, after[i]) {
				return nil
			}
		}
		return []history.Violation{{
			Promise: timeline.Affinity, At: h.Steps[len(h.Steps)-1].Start,
			Message: fmt.Sprintf("all %d clients met their old backends again, after their affinity should have ended", len(before)),
		}}
	}
}

func lastPod(h *history.History, flow string) string {
	for _, f := range h.Flows {
		for _, p := range slices.Backward(f.Probes) {
			if f.Name == flow && len(p.Arrivals) > 0 {
				return p.Arrivals[0].Pod
			}
		}
	}
	return ""
}
