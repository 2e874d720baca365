package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// settleControllers waits until the gateway and members controllers have written all that the step asks of them.
func (r *run) settleControllers(record *history.Step) error {
	t := &r.job.Timeline
	// The canary needs a node whose target is at work.
	i := slices.IndexFunc(t.Nodes, func(name string) bool { return r.nodes[name].attentive() })
	if !t.Runs(timeline.GatewayController) && !t.Runs(timeline.MembersController) || r.controllersPaused() || i < 0 {
		return nil
	}
	// The canary comes after the status, lest it heal a missed update. An old event that it flushes out may change the status again.
	met, err := r.awaitStatus(record)
	if err == nil {
		err = r.gatewayCanary(r.nodes[t.Nodes[i]])
	}
	if err == nil && met {
		_, err = r.awaitStatus(record)
	}
	return err
}

func (r *run) awaitStatus(record *history.Step) (bool, error) {
	deadline := r.deadline()
	if slices.ContainsFunc(r.flows, func(t *tracker) bool { return t.givenUp }) || r.statusMissed {
		deadline = r.after(patience) // the run has failed already
	}
	met, err := r.await(deadline, func() bool {
		record.StatusDue = r.world.Now()
		return r.model.StatusIsRight(record.StatusDue)
	})
	r.statusMissed = r.statusMissed || !met
	return met, err
}

// openOnceAddressed waits for the flow's Gateway to report an address. If it never does, the rule on status says so.
func (r *run) openOnceAddressed(f timeline.Flow) (traffic Traffic, err error) {
	met, awaitErr := r.await(r.deadline(), func() bool {
		traffic, err = r.world.Open(f)
		return !errors.Is(err, ErrNoAddress)
	})
	switch {
	case awaitErr != nil || met:
		return traffic, cmp.Or(awaitErr, err)
	case r.controllersPaused():
		return nil, fmt.Errorf("flow %s starts while %w, and its controller cannot act", f.Name, ErrNoAddress)
	}
	r.h.Steps[len(r.h.Steps)-1].StatusDue = r.world.Now()
	return nil, errTargetDead
}
