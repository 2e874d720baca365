package timeline

import (
	"fmt"
	"slices"
)

// Interrupt makes one of the coming writes of the target on a node go wrong. A write changes a map
// or swaps a program. It lasts until the end of its step, and only the tier sim can do it.
type Interrupt struct {
	Node string `json:"node"`
	// Write counts from 1, from this action on, and across restarts.
	Write int `json:"write"`
	// Fail makes that write return an error. Without it the target dies just
	// before the write, and the step must go on to stop it and start it again.
	Fail bool `json:"fail,omitempty"`
}

// Interrupts reports whether any step has an Interrupt.
func (t *Timeline) Interrupts() bool {
	for a := range t.Actions() {
		if a.Interrupt != nil {
			return true
		}
	}
	return false
}

func (in *Interrupt) check(later []Action) error {
	stop := slices.IndexFunc(later, func(a Action) bool { return a.Stop != nil && a.Stop.Node == in.Node })
	switch {
	case in.Write < 1:
		return fmt.Errorf("an interruption counts writes from 1, not from %d", in.Write)
	case !in.Fail && stop < 0:
		return fmt.Errorf("the target on node %s may die of the interruption, so the same step must restart it", in.Node)
	}
	return nil
}
