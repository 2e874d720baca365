// Package reconcile has the one loop that drives the agent and every controller, live and in simulation.
//
// A [Controller] has no goroutine, clock or watch of its own. A [Loop] hands it the API's events and tells it
// the time. [Start] gives the loop the real clock and client-go's reflectors, and a simulation gives it its own.
// A controller whose work is to write Kubernetes objects is a [Planner], which a [Reconciler] completes.
//
// It is not a promised API.
package reconcile

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/cache"
)

const (
	// A slow upkeep gets at most one part in upkeepDutyCycle of the time, but its pause grows no more than maxUpkeepStretch times.
	upkeepDutyCycle, maxUpkeepStretch = 100, 10
	// idleWait is how long a loop sleeps that has nothing to wait for.
	idleWait = time.Hour
)

// Controller is what a Loop drives. Its functions and its stores are never called at the same time.
type Controller struct {
	Watches []Watch
	// Sync does the work that is due. It returns when it must be called again, or zero if only after an event.
	// It is not called until every watch has been listed in full, since what is missing would look deleted.
	Sync func(ctx context.Context, now time.Time) (next time.Time, failed []error)
	// Upkeep, if set, is called every UpkeepInterval from the start, whatever the API does.
	Upkeep         func()
	UpkeepInterval time.Duration
}

// Watch is a resource, and the store that takes its objects.
type Watch struct {
	Resource
	// Typed means that the store takes the Go types of k8s.io/api. Otherwise it takes an [Object].
	Typed bool
	// Store may also be a cache.TransformingStore, whose transformer must be safe for concurrent use.
	Store cache.ReflectorStore
}

// Clock is a loop's time, real or virtual.
type Clock interface {
	Now() time.Time
	// Wait ends early if Wake is called, or has been since the last Wait. It returns false when the loop is to end.
	Wait(atMost time.Duration) bool
	Wake()
}

// Loop drives one controller. Run and Step belong to one goroutine, and its other methods are safe in any.
type Loop struct {
	controller Controller
	clock      Clock
	// unlisted has the resources whose first full list has not come.
	unlisted map[Resource]bool
	synced   atomic.Bool

	mu     sync.Mutex
	events []func() error
}

// NewLoop returns a loop that nothing feeds yet: see [Loop.Watches].
func NewLoop(c Controller, clock Clock) *Loop {
	l := &Loop{controller: c, clock: clock, unlisted: map[Resource]bool{}}
	for _, w := range c.Watches {
		l.unlisted[w.Resource] = true
	}
	return l
}

// Watches returns the controller's, with stores that pass everything on through the loop.
func (l *Loop) Watches() (watches []Watch) {
	for _, w := range l.controller.Watches {
		watches = append(watches, Watch{w.Resource, w.Typed, queuedStore{l, w}})
	}
	return watches
}

// Post has the loop call a function before the next Sync, after the events that came earlier.
func (l *Loop) Post(event func()) {
	l.post(func() error {
		event()
		return nil
	})
}

func (l *Loop) post(event func() error) {
	l.mu.Lock()
	l.events = append(l.events, event)
	l.mu.Unlock()
	l.clock.Wake()
}

// Call is Post for a function whose result the caller awaits.
func (l *Loop) Call(ctx context.Context, event func() error) error {
	result := make(chan error, 1)
	l.Post(func() { result <- event() })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Trigger returns a function that posts the event, unless it is waiting already.
func (l *Loop) Trigger(event func()) func() {
	var waiting atomic.Bool
	return func() {
		if !waiting.Swap(true) {
			l.Post(func() {
				waiting.Store(false)
				event()
			})
		}
	}
}

// Synced reports whether the controller has once done all that was due after the first full lists.
func (l *Loop) Synced() bool { return l.synced.Load() }

// Step takes in the events that have come, and then syncs once. It returns what [Controller.Sync] does.
func (l *Loop) Step(ctx context.Context) (next time.Time, failed []error) {
	l.mu.Lock()
	events := l.events
	l.events = nil
	l.mu.Unlock()
	for _, event := range events {
		if err := event(); err != nil {
			failed = append(failed, err)
		}
	}
	if len(l.unlisted) > 0 {
		return next, failed
	}
	now := l.clock.Now()
	next, errs := l.controller.Sync(ctx, now)
	if next.IsZero() || next.After(now) {
		l.synced.Store(true)
	}
	return next, append(failed, errs...)
}

// Run steps whenever there is work, until the clock ends it. It logs what fails.
func (l *Loop) Run(ctx context.Context, log *slog.Logger) {
	var upkeep time.Time
	interval := l.controller.UpkeepInterval
	if l.controller.Upkeep != nil {
		upkeep = l.clock.Now().Add(interval)
	}
	for wait := time.Duration(0); l.clock.Wait(wait); {
		if start := l.clock.Now(); !upkeep.IsZero() && !upkeep.After(start) {
			l.controller.Upkeep()
			end := l.clock.Now()
			upkeep = end.Add(min(max(upkeepDutyCycle*end.Sub(start), interval), maxUpkeepStretch*interval))
		}
		synced := l.Synced()
		next, failed := l.Step(ctx)
		if !synced && l.Synced() {
			log.Info("synced")
		}
		for _, err := range failed {
			if ctx.Err() == nil {
				log.Warn("sync failed", "error", err)
			}
		}
		now := l.clock.Now()
		wait = Earliest(now.Add(idleWait), next, upkeep).Sub(now)
	}
}

// Earliest returns the earliest of the times, among which zero means never.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
