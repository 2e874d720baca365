package runner

import (
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// addControllers lets the timeline's controllers be stopped, started and disconnected like nodes.
func (r *run) addControllers() (starts []timeline.Action) {
	for _, c := range r.job.Timeline.Controllers {
		r.nodes[c.Host()] = &node{name: c.Host(), held: map[string]heldEvents{}}
		starts = append(starts, timeline.Action{Start: &timeline.Start{Node: c.Host()}})
	}
	return starts
}

// controllersPaused reports whether some controller cannot act on changes.
func (r *run) controllersPaused() bool {
	return slices.ContainsFunc(r.job.Timeline.Controllers, func(c timeline.Controller) bool { return !r.nodes[c.Host()].attentive() })
}
