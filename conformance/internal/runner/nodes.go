package runner

import (
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// node is what the runner knows of one node's target.
type node struct {
	name, build     string
	number          int
	running, outage bool
	held            map[string]heldEvents
	// starting means that the process has not been ready yet.
	starting bool
	// unproven means that the target has not acted on a change since it started
	// or was disconnected from the API. Behind means that objects have changed since it last did.
	unproven, behind bool
	flips            int
	// enforces means that its policy engine has been waited for to deny anything.
	enforces bool
}

// heldEvents names the objects of one resource that are held. Empty means all.
type heldEvents []string

func (n *node) trackEvents(a timeline.Action, events *timeline.Events) {
	switch names := n.held[events.Resource]; {
	case a.HoldEvents != nil:
		n.held[events.Resource] = slices.Clone(events.Names)
	case a.Relist != nil || len(events.Names) == 0:
		delete(n.held, events.Resource)
	case len(names) > 0:
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(events.Names, name) })
		n.held[events.Resource] = names
		if len(names) == 0 {
			delete(n.held, events.Resource)
		}
	}
}

// disconnected reports whether some changes cannot reach the target.
func (n *node) disconnected() bool { return n.outage || len(n.held) > 0 }

// attentive reports whether the target can be expected to act on changes.
func (n *node) attentive() bool { return n.running && !n.disconnected() }

// paused reports whether the flow's deadlines stand still.
func (r *run) paused(t *tracker) bool {
	if r.controllersPaused() {
		return true
	}
	if r.job.Timeline.Balanced(t.spec) {
		return r.nodesPaused() || r.model.Cloud.Down(r.world.Now())
	}
	return slices.ContainsFunc(t.handlers, func(name string) bool { return !r.nodes[name].attentive() })
}
