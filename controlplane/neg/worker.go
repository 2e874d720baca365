package neg

import (
	"context"
	"slices"
	"time"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Schedule is when a controller does its chores.
type Schedule struct {
	// Resync is how often every balancer is compared with the cloud.
	Resync time.Duration
	// Every RebalanceEvery, at most RebalanceBudget members are moved.
	RebalanceEvery  time.Duration
	RebalanceBudget int
}

// DefaultSchedule returns that of production.
func DefaultSchedule() Schedule {
	return Schedule{Resync: 10 * time.Minute, RebalanceEvery: time.Minute, RebalanceBudget: 50}
}

// The chores share the queue with the balancers, whose names have no spaces.
const (
	resyncKey    = "resync all"
	rebalanceKey = "rebalance all"
)

// Worker is a Syncer with its work queue and its chores.
type Worker struct {
	syncer   *Syncer
	schedule Schedule
	queue    reconcile.Queue[string]
	// round has the keys that are to be worked on before any that falls due later, so that none starves.
	round []string
	begun bool
}

// NewWorker takes over the Syncer.
func NewWorker(s *Syncer, schedule Schedule) *Worker {
	return &Worker{syncer: s, schedule: schedule, queue: reconcile.Queue[string]{}}
}

// Controller returns the worker as a loop takes it.
func (w *Worker) Controller() reconcile.Controller {
	c := reconcile.Controller{Sync: w.Sync}
	for _, r := range []reconcile.Resource{reconcile.Nodes, reconcile.Services, reconcile.EndpointSlices} {
		c.Watches = append(c.Watches, reconcile.Watch{Resource: r, Typed: true, Store: reconcile.Handler(w.Observe)})
	}
	return c
}

// Observe takes the newest version of an object.
func (w *Worker) Observe(object any, deleted bool) { w.enqueue(w.syncer.Observe(object, deleted)) }

// Sync works on one key, so that the next is planned with the events that came during the calls to the cloud.
func (w *Worker) Sync(ctx context.Context, now time.Time) (next time.Time, failed []error) {
	if !w.begun {
		w.begun = true
		w.queue.Add(resyncKey, now)
		if w.schedule.RebalanceBudget > 0 {
			w.queue.Add(rebalanceKey, now.Add(w.schedule.RebalanceEvery))
		}
	}
	if len(w.round) == 0 {
		w.round = w.queue.Due(now)
		slices.Sort(w.round)
	}
	if len(w.round) > 0 {
		key := w.round[0]
		w.round = w.round[1:]
		if err := w.work(ctx, key, now); err != nil {
			failed = append(failed, err)
		}
	}
	if len(w.round) > 0 {
		return now, failed
	}
	return w.queue.Next(now), failed
}

// work does what a key stands for, and queues whatever follows, a retry too.
func (w *Worker) work(ctx context.Context, key string, now time.Time) (err error) {
	delete(w.queue, key)
	var names []string
	var again time.Duration
	switch key {
	case resyncKey:
		again = w.schedule.Resync
		names, err = w.syncer.Resync(ctx)
		if err != nil {
			again = w.syncer.options.RetryMin
		}
	case rebalanceKey:
		names, again = w.syncer.Rebalance(w.schedule.RebalanceBudget), w.schedule.RebalanceEvery
	default:
		again, err = w.syncer.Sync(ctx, key)
	}
	w.enqueue(names)
	if again > 0 {
		w.queue.Add(key, now.Add(again))
	}
	return err
}

func (w *Worker) enqueue(names []string) {
	for _, name := range names {
		w.queue.Add(name, time.Time{})
	}
}
