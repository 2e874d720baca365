package plannertest

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Stepper is a loop that a test feeds and steps by hand.
type Stepper struct {
	// Next is when the last step asked for another, or zero.
	Next time.Time

	loop   *reconcile.Loop
	stores map[reconcile.Resource]cache.ReflectorStore
	now    time.Time
}

// NewStepper returns one whose controller has had no event.
func NewStepper(c reconcile.Controller) *Stepper {
	s := &Stepper{stores: map[reconcile.Resource]cache.ReflectorStore{}, now: time.Unix(1, 0)}
	s.loop = reconcile.NewLoop(c, s)
	for _, w := range s.loop.Watches() {
		s.stores[w.Resource] = w.Store
	}
	return s
}

// Now implements reconcile.Clock.
func (s *Stepper) Now() time.Time { return s.now }

// Wait implements reconcile.Clock.
func (*Stepper) Wait(time.Duration) bool { return false }

// Wake implements reconcile.Clock.
func (*Stepper) Wake() {}

// List queues a full list, as of a resource version.
func (s *Stepper) List(r reconcile.Resource, objects []reconcile.Object, version string) {
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = o
	}
	_ = s.stores[r].Replace(items, version) // the next step reports what a store refuses
}

// Event queues a change.
func (s *Stepper) Event(r reconcile.Resource, o reconcile.Object, deleted bool) {
	queue := s.stores[r].Update
	if deleted {
		queue = s.stores[r].Delete
	}
	_ = queue(o) // the next step reports what a store refuses
}

// Step lets time pass, and steps the loop once.
func (s *Stepper) Step(after time.Duration) (failed []error) {
	s.now = s.now.Add(after)
	s.Next, failed = s.loop.Step(context.Background())
	return failed
}
