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

const (
	// A readiness probe is run again after a quarter of the wait so far, within these bounds.
	minReadyEvery, maxReadyEvery = 10 * time.Millisecond, 250 * time.Millisecond
	// crashLoop is how many crashes of one component on one host end the run.
	crashLoop = 3
)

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
	passed := r.stopwatch()
	for _, name := range r.job.Timeline.Processes() {
		var err error
		switch n := r.nodes[name]; {
		case !n.starting || !n.running:
		case n.disconnected():
			_, err = r.await(func() bool { return passed(r.job.Deadline) }, func() bool { return r.world.Contacted(name) })
		default:
			err = r.awaitReady(name, passed)
			n.starting = false
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) awaitReady(host string, passed func(time.Duration) bool) error {
	var answer error
	var waiting *NotReadyError
	began := r.world.Now()
	var next history.Time
	late := func() bool { return waiting != nil && passed(waiting.Deadline) }
	met, err := r.await(late, func() bool {
		if r.world.Now() < next && !late() {
			return false
		}
		answer = r.world.Ready(host)
		now := r.world.Now()
		next = now + min(max((now-began)/4, minReadyEvery), maxReadyEvery)
		return !errors.As(answer, &waiting)
	})
	if err != nil || met {
		return cmp.Or(err, answer)
	}
	if !late() { // the process that was late has made it, and another has more time
		return r.awaitReady(host, passed)
	}
	p := &r.h.Processes[waiting.Process]
	p.End, p.Reason, p.Exit = r.world.Now(), history.NotReady, fmt.Sprintf("was not ready after %s: %v", waiting.Deadline, waiting.Cause)
	return errTargetDead
}

// noticeExits expects the world to start a process again that has exited. It must then prove itself like any new one.
func (r *run) noticeExits() error {
	for i, p := range r.h.Processes {
		if p.Exit == "" || r.exited[i] {
			continue
		}
		r.exited[i] = true
		if n := r.nodes[p.Node]; n != nil {
			n.starting, n.unproven = true, true
		}
		crashes := 0
		for _, other := range r.h.Processes {
			if other.Failed() && other.Node == p.Node && other.Component == p.Component {
				crashes++
			}
		}
		if crashes >= crashLoop {
			return errTargetDead
		}
	}
	return nil
}
