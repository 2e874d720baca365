package timeline

import (
	"fmt"
	"slices"
	"time"
)

// Interrupt makes one of the coming writes of the target on a node, or of a controller, go wrong. A write changes
// a map, swaps a program, or is a request to the Kubernetes API or the cloud. Only the tier sim can do it.
type Interrupt struct {
	// Node names a node, a [Controller.Host] or [CloudHost].
	Node string `json:"node"`
	// Write counts from 1, from this action on, and across restarts.
	Write int `json:"write"`
	// Fail makes that write return an error, if it comes within the step. Without it the target dies
	// just before the write, if that comes before the step's last Stop of the node. There must be one.
	Fail bool `json:"fail,omitempty"`
}

// interruptWait is time enough for a target to get to its first write, and writeWait to its next.
// The subset controller's next may have to wait for one of the cloud's operations.
const interruptWait, writeWait, cloudWriteWait = 150 * time.Millisecond, 300 * time.Microsecond, 50 * time.Millisecond

// Interrupted returns the step with the interruption before it, and a crash of
// the node's target after. That target must be running at the end of the step.
func (s Step) Interrupted(in Interrupt) Step {
	how := "die before"
	if in.Fail {
		how = "fail"
	}
	s.Text = fmt.Sprintf("%s, as the target on %s is made to %s write %d", s.Text, in.Node, how, in.Write)
	perWrite, restart := writeWait, []Action{{Stop: &Stop{Node: in.Node, Kill: true}}, {Start: &Start{Node: in.Node}}}
	if in.Node == CloudHost {
		perWrite, restart = cloudWriteWait, []Action{{StopController: true}, {StartController: true}}
	}
	wait := Action{Wait: Duration(interruptWait + time.Duration(in.Write)*perWrite)}
	s.Do = slices.Concat([]Action{{Interrupt: &in}}, s.Do, []Action{wait}, restart)
	return s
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

// Stops reports whether the action stops the process that is interrupted.
func (in *Interrupt) Stops(a Action) bool {
	return a.Stop != nil && a.Stop.Node == in.Node || a.StopController && in.Node == CloudHost
}

func (in *Interrupt) check(later []Action) error {
	switch {
	case in.Write < 1:
		return fmt.Errorf("an interruption counts writes from 1, not from %d", in.Write)
	case !in.Fail && !slices.ContainsFunc(later, in.Stops):
		return fmt.Errorf("the target on node %s may die of the interruption, so the same step must restart it", in.Node)
	}
	return nil
}
