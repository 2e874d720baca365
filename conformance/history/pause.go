package history

import "time"

// Pause is a span in which the testbed did not run, because it was frozen, stopped or kept off the processors.
// The kernel's timers and the target's clocks went on.
type Pause struct {
	Start Time `json:"start"`
	End   Time `json:"end"`
}

// Elapsed is the time from one moment to another, less the pauses in between.
func (h *History) Elapsed(from, to Time) time.Duration {
	elapsed := to - from
	for _, p := range h.Pauses {
		elapsed -= max(min(p.End, to)-max(p.Start, from), 0)
	}
	return elapsed
}
