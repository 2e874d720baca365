package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// readyEvery spaces the runs of a readiness probe.
const readyEvery = 50 * time.Millisecond

// node is what the runner knows of one node's target.
type node struct {
	name, build     string
	number          int
	running, outage bool
	held            map[string]heldEvents
	// starting means that the process has not been ready yet.
	starting bool
	// unproven means that the target has not acted on a change since it started
	// or was deaf. Behind means that objects have changed since it last did.
	unproven, behind bool
	flips            int
}

// heldEvents names the objects of one resource that are held. Empty means all.
type heldEvents []string

func (n *node) hear(a timeline.Action, events *timeline.Events) {
	switch names := n.held[events.Resource]; {
	case a.HoldEvents != nil:
		n.held[events.Resource] = slices.Clone(events.Names)
	case a.Relist != nil || len(events.Names) == 0:
		delete(n.held, events.Resource)
	case len(names) > 0:
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(events.Names, name) })
		if n.held[events.Resource] = names; len(names) == 0 {
			delete(n.held, events.Resource)
		}
	}
}

func (n *node) deaf() bool { return n.outage || len(n.held) > 0 }

// attentive reports whether the target can be expected to act on changes.
func (n *node) attentive() bool { return n.running && !n.deaf() }

// paused reports whether the flow's deadlines stand still.
func (r *run) paused(t *tracker) bool {
	if r.controllersPaused() {
		return true
	}
	if r.job.Timeline.Balanced(t.spec) {
		return r.nodesPaused() || r.model.CloudDown(r.world.Now())
	}
	return slices.ContainsFunc(t.handlers, func(name string) bool { return !r.nodes[name].attentive() })
}

func (r *run) stopTarget(stop *timeline.Stop) error {
	n := r.nodes[stop.Node]
	if !stop.Kill && r.downgradesNext(n) {
		if err := r.world.BeforeDowngrade(n.name); err != nil {
			return err
		}
	}
	r.begin(history.Stopped, n.name)
	n.running = false
	return r.world.Stop(n.name, stop.Kill)
}

// downgradesNext reports whether the present step takes the node back to the older build.
func (r *run) downgradesNext(n *node) bool {
	step := r.job.Timeline.Steps[len(r.h.Steps)-2]
	return n.build == timeline.To && slices.ContainsFunc(step.Do, func(a timeline.Action) bool {
		return a.Start != nil && *a.Start == timeline.Start{Node: n.name, Build: timeline.From}
	})
}

func (r *run) startTarget(start *timeline.Start) error {
	n := r.nodes[start.Node]
	n.build, n.running, n.starting, n.unproven = cmp.Or(start.Build, n.build), true, true, true
	defer r.end(history.Stopped, n.name)
	return r.world.Start(n.name, n.build)
}

// awaitStarts waits for each new process to be ready. One that cannot be, for
// want of events, must at least have asked for them, so that the next step finds it waiting.
func (r *run) awaitStarts() error {
	deadline := r.deadline()
	for _, name := range r.job.Timeline.Processes() {
		n := r.nodes[name]
		if !n.starting || !n.running {
			continue
		}
		var unready error
		var next history.Time
		met, err := r.await(deadline, func() bool {
			if n.deaf() {
				return r.world.Contacted(name)
			}
			if r.world.Now() < next && !deadline() {
				return false
			}
			unready, next = r.world.Ready(name), r.world.Now()+readyEvery
			return unready == nil || errors.Is(unready, ErrHook)
		})
		if errors.Is(unready, ErrHook) {
			return unready
		}
		if err != nil {
			return err
		}
		if n.starting = n.deaf(); !met && !n.deaf() {
			return r.neverReady(name, unready)
		}
	}
	return nil
}

func (r *run) neverReady(node string, cause error) error {
	for i, p := range slices.Backward(r.h.Processes) {
		if p.Node == node {
			r.h.Processes[i].End = r.world.Now()
			r.h.Processes[i].Exit = fmt.Sprintf("was not ready after %s: %v", r.job.Deadline, cause)
			break
		}
	}
	return errTargetDead
}
