package runner

import (
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// firstStarts starts the target on the nodes that are there from the beginning, and the controller if there is one.
func firstStarts(t *timeline.Timeline) (actions []timeline.Action) {
	if t.Cloud != nil {
		actions = append(actions, timeline.Action{StartController: true})
	}
	for _, name := range t.Nodes {
		if !t.IsLate(name) {
			actions = append(actions, timeline.Action{Start: &timeline.Start{Node: name}})
		}
	}
	return actions
}

// onCloud performs an action that only the controller has to act on.
func (r *run) onCloud(a timeline.Action) error {
	switch {
	case a.StopController:
		r.begin(history.Stopped, history.CloudHost)
	case a.StartController:
		defer r.end(history.Stopped, history.CloudHost)
	case a.CloudFaults != nil:
		if r.cloudFaults = *a.CloudFaults; r.cloudFaults.Halts() {
			r.begin(history.Disconnected, history.CloudHost)
		} else {
			defer r.end(history.Disconnected, history.CloudHost)
		}
	}
	return r.world.Do(a)
}

// awaitMembers waits until the controller is at work, and each balancer has the members
// that it should. Where operations cannot succeed, it is enough that one has begun.
func (r *run) awaitMembers() error {
	if r.fault(history.Stopped, history.CloudHost) != nil || r.cloudFaults.Refuse == 1 {
		return nil
	}
	return r.awaitCloud(func(now history.Time) bool {
		trying := r.cloudFaults.Halts() && slices.ContainsFunc(r.h.Cloud.Operations, func(op history.Operation) bool { return op.End == history.Never })
		return r.world.Contacted(history.CloudHost) && (trying || r.model.Cloud.WrongMembers(now) == "")
	})
}

// awaitHealth waits until the balancers know each member's health. From a flow's next mark on, they are held to that.
func (r *run) awaitHealth() error {
	return r.awaitCloud(func(now history.Time) bool {
		return r.nodesPaused() || r.model.Cloud.Down(now) || r.model.Cloud.WrongHealth(now) == ""
	})
}

func (r *run) awaitCloud(atRest func(history.Time) bool) error {
	if r.job.Timeline.Cloud == nil {
		return nil
	}
	var now history.Time
	met, err := r.await(r.deadline(), func() bool {
		now = r.world.Now()
		return atRest(now)
	})
	if err == nil && !met {
		r.h.Cloud.Missed = append(r.h.Cloud.Missed, now)
	}
	return err
}

// nodesPaused reports whether the target on some node of the cluster cannot act on changes.
func (r *run) nodesPaused() bool {
	return slices.ContainsFunc(r.job.Timeline.Nodes, func(name string) bool {
		return !r.nodes[name].attentive() && r.model.Registered(name, r.world.Now())
	})
}
