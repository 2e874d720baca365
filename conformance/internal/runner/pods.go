package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// podRetry spaces the attempts to give a pod its network.
const podRetry = 200 * time.Millisecond

// awaitPods waits until each pod has its network whose node's target can act, and then starts the flows that waited for them.
func (r *run) awaitPods() error {
	defer r.noteHeirs()
	if waiting, err := r.world.PodsPending(); err != nil || !waiting && len(r.postponed) == 0 && r.job.Builds[r.job.First].CNI() == nil {
		return err
	}
	if err := r.awaitStarts(); err != nil {
		return err
	}
	nodes := slices.DeleteFunc(slices.Clone(r.job.Timeline.Nodes), func(name string) bool { return !r.nodes[name].attentive() })
	var pending *history.PendingPod
	var failure error
	var next history.Time
	var passed deadline
	met, err := r.await(func() bool { return passed != nil && passed() }, func() bool {
		if r.world.Now() < next {
			return false
		}
		before := pending
		pending, failure = r.world.StartPods(nodes)
		if pending != nil && (before == nil || before.Name != pending.Name) { // each pod has its own
			passed = r.deadline()
		}
		next = r.world.Now() + podRetry
		return failure != nil || pending == nil
	})
	switch {
	case err != nil || failure != nil:
		return cmp.Or(err, failure)
	case !met:
		r.h.PendingPods = append(r.h.PendingPods, *pending)
		return errTargetDead
	}
	waiting := r.postponed
	r.postponed = nil
	return r.start(waiting)
}

// noteHeirs ends the fault of each killed pod whose address a running pod has taken.
func (r *run) noteHeirs() {
	r.heirs = slices.DeleteFunc(r.heirs, func(heir timeline.Pod) bool {
		if r.world.IsPending(heir.Name) {
			return false
		}
		r.end(history.Dead, heir.AddressOf)
		return true
	})
}
