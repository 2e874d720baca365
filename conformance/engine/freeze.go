package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
)

// shortestFreeze is the shortest pause in which a target's leases, health checks and idle flows may rightly expire.
const shortestFreeze = 2 * time.Second

// frozen says why a run's violations prove nothing, or is empty.
func frozen(h *history.History, violations []history.Violation) string {
	i := slices.IndexFunc(h.Pauses, func(p history.Pause) bool { return p.End-p.Start >= shortestFreeze })
	if i < 0 || len(violations) == 0 {
		return ""
	}
	p := h.Pauses[i]
	return fmt.Sprintf("the testbed was frozen for %s during step %d, which may have caused this: %s",
		(p.End - p.Start).Round(time.Second), h.StepAt(p.Start), violations[0].Message)
}
