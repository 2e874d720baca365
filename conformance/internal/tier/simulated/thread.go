package simulated

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
)

var errOutage = errors.New("the API cannot be reached")

// thread is a goroutine of a process. It is the reconcile.Clock of the loop that it runs.
type thread struct {
	*sim.Process
	process *process
	// busy means that it is in the middle of a change, and counts that the change is more than a canary's.
	busy, counts bool
}

// Wait lets some time pass in any case, or a sync that always calls for another would stop the clock.
func (t *thread) Wait(atMost time.Duration) bool {
	t.busy = atMost <= 0
	defer func() { t.busy = true }()
	return t.Process.Wait(max(atMost, wire.Latency))
}

// gap comes before each write. Old and new flows send meanwhile, and the scenario may have the write go wrong.
func (t *thread) gap() error {
	c := t.process.component
	if t.process.ctx.Err() != nil {
		return errKilled
	}
	if t.counts {
		c.writes++
		pause := c.between(minGap, maxGap)
		c.starved += pause
		c.onGap()
		if !t.Sleep(pause) {
			return errKilled
		}
	}
	in := c.interrupt
	c.countdown--
	if in == nil || c.countdown > 0 {
		return nil
	}
	c.interrupt = nil
	if in.Fail {
		c.note(fmt.Sprintf("write %d fails", in.Write))
		return errInterrupted
	}
	c.note(fmt.Sprintf("killed before write %d", in.Write))
	c.end(&world.Exit{At: c.Now()})
	return errKilled
}

// start is reconcile.Start in simulation: it returns a loop on the thread's clock, which watches feed from now on.
func (t *thread) start(controller reconcile.Controller) *reconcile.Loop {
	sync := controller.Sync
	controller.Sync = func(ctx context.Context, now time.Time) (time.Time, []error) {
		next, failed := sync(ctx, now)
		// What a sync leaves for later belongs to the same change.
		t.counts = t.counts && !next.IsZero()
		return next, failed
	}
	loop := reconcile.NewLoop(controller, t)
	for _, w := range loop.Watches() {
		t.watch(loop, w)
	}
	t.process.contacted = true
	return loop
}

// run runs the thread's loop for as long as the process lives.
func (t *thread) run(loop *reconcile.Loop) { loop.Run(t.process.ctx, t.process.log) }

// count makes the writes that follow the events so far count.
func (t *thread) count() { t.counts = true }

// watch stands in for a reflector.
func (t *thread) watch(loop *reconcile.Loop, w reconcile.Watch) {
	client := t.process.component.client
	api := client.api
	decode := func(v *version) any { return api.generic(v) }
	if w.Typed {
		decode = api.typed
	}
	reflector := &watch{resource: w.Resource.Resource, kind: w.Kind}
	if field, wanted, selects := strings.Cut(w.Fields, "="); selects {
		path := strings.Split(field, ".")
		reflector.selects = func(v *version) bool {
			value, _, _ := unstructured.NestedString(api.generic(v).Object, path...)
			return value == wanted
		}
	}
	reflector.replace = func(versions []*version) {
		items := make([]any, len(versions))
		for i, v := range versions {
			items[i] = decode(v)
		}
		loop.Post(t.count)
		api.check(api.last, w.Store.Replace(items, api.generic(api.last).GetResourceVersion()))
	}
	reflector.event = func(v *version) {
		if !v.own() {
			loop.Post(t.count)
		}
		if v.Deleted {
			api.check(v, w.Store.Delete(decode(v)))
		} else {
			api.check(v, w.Store.Update(decode(v)))
		}
	}
	client.watch(reflector)
}

// reconciler completes a planner, whose requests go to the embedded API as calls.
func (t *thread) reconciler(planner reconcile.Planner) (*reconcile.Reconciler, error) {
	// The host is never looked up.
	client, err := reconcile.NewClient(&rest.Config{Host: "http://api.invalid", Transport: t})
	return reconcile.NewReconciler(planner, client), err
}

// RoundTrip implements http.RoundTripper, for a reconciler's writes.
func (t *thread) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := t.gap(); err != nil {
		return nil, err
	}
	client := t.process.component.client
	if client.down {
		return nil, errOutage
	}
	recorder := httptest.NewRecorder()
	client.api.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}
