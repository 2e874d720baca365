package neg

import (
	"context"
	"time"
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

// Queue holds keys until they are due, each once.
type Queue interface {
	Add(key string)
	AddAfter(key string, delay time.Duration)
}

// The chores share the queue with the balancers, whose names have no spaces.
const (
	resyncKey    = "resync all"
	rebalanceKey = "rebalance all"
)

// Worker is a Syncer with its chores, on a queue that a driver keeps.
type Worker struct {
	Syncer   *Syncer
	Schedule Schedule
	Queue    Queue
}

// Observe takes the newest version of an object.
func (w Worker) Observe(object any, deleted bool) { w.add(w.Syncer.Observe(object, deleted)) }

// Begin queues the chores. Call it, and Work, only once the whole cluster has been observed.
func (w Worker) Begin() {
	w.Queue.Add(resyncKey)
	if w.Schedule.RebalanceBudget > 0 {
		w.Queue.AddAfter(rebalanceKey, w.Schedule.RebalanceEvery)
	}
}

// Work does what a key from the queue stands for, and queues whatever follows, a retry too.
func (w Worker) Work(ctx context.Context, key string) (err error) {
	var names []string
	var again time.Duration
	switch key {
	case resyncKey:
		again = w.Schedule.Resync
		if names, err = w.Syncer.Resync(ctx); err != nil {
			again = w.Syncer.options.RetryMin
		}
	case rebalanceKey:
		names, again = w.Syncer.Rebalance(w.Schedule.RebalanceBudget), w.Schedule.RebalanceEvery
	default:
		again, err = w.Syncer.Sync(ctx, key)
	}
	if w.add(names); again > 0 {
		w.Queue.AddAfter(key, again)
	}
	return err
}

func (w Worker) add(names []string) {
	for _, name := range names {
		w.Queue.Add(name)
	}
}
