package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A key that fails waits for twice as long each time, between these bounds.
const minRetry, maxRetry = 10 * time.Millisecond, 2 * time.Second

// Reconciler feeds a planner and performs its writes. It never lets an old event undo a newer
// write in the planner's view, and it retries. It is not safe for concurrent use.
type Reconciler struct {
	planner Planner
	client  Client
	views   map[Resource]*view
	queue   Queue[Key]
	// failures counts those of each key in a row.
	failures map[Key]int
}

// view is what the planner has been told of one resource, by namespace and name. It is the store of that resource's watch.
type view struct {
	reconciler *Reconciler
	resource   Resource
	objects    map[Key]Object
	// deleted has the last version of each object that the reconciler has deleted, until the event comes.
	deleted map[Key]uint64
}

// NewReconciler returns one that knows no object.
func NewReconciler(planner Planner, client Client) *Reconciler {
	r := &Reconciler{planner: planner, client: client, views: map[Resource]*view{}, queue: Queue[Key]{}, failures: map[Key]int{}}
	for _, resource := range planner.Resources() {
		r.views[resource] = &view{r, resource, map[Key]Object{}, map[Key]uint64{}}
	}
	if starter, ok := planner.(Starter); ok {
		r.Enqueue(starter.Start())
	}
	return r
}

// Controller returns the reconciler as a loop takes it.
func (r *Reconciler) Controller() Controller {
	c := Controller{Sync: r.sync}
	for _, resource := range r.planner.Resources() {
		c.Watches = append(c.Watches, Watch{Resource: resource, Store: r.views[resource]})
	}
	return c
}

// Enqueue has the keys planned in the next round. Call it only in the loop's goroutine.
func (r *Reconciler) Enqueue(keys []Key) {
	for _, key := range keys {
		r.queue.Add(key, time.Time{})
	}
}

func nameOf(o Object) Key { return Key{Namespace: o.GetNamespace(), Name: o.GetName()} }

// number orders the versions of one resource. It is zero for what is no number.
func number(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 64)
	return n
}

func versionOf(o Object) uint64 {
	if o == nil {
		return 0
	}
	return number(o.GetResourceVersion())
}

func (v *view) Add(item any) error { return v.Update(item) }
func (v *view) Resync() error      { return nil }

func (v *view) Update(item any) error {
	o := item.(Object)
	name, version := nameOf(o), versionOf(o)
	if version == 0 || version > max(versionOf(v.objects[name]), v.deleted[name]) {
		delete(v.deleted, name)
		v.set(name, o)
	}
	return nil
}

func (v *view) Delete(item any) error {
	o := item.(Object)
	name := nameOf(o)
	if versionOf(o) >= v.deleted[name] {
		delete(v.deleted, name)
	}
	if known := v.objects[name]; known != nil && (known.GetUID() == o.GetUID() || versionOf(known) < versionOf(o)) {
		v.set(name, nil)
	}
	return nil
}

// Replace takes in a full list, as of a resource version. Without one, the list is taken for the newest.
func (v *view) Replace(items []any, version string) error {
	listed := map[Key]bool{}
	for _, item := range items {
		listed[nameOf(item.(Object))] = true
		if err := v.Update(item); err != nil {
			return err
		}
	}
	asOf := number(version)
	for _, name := range slices.SortedFunc(maps.Keys(v.objects), Key.compare) {
		if !listed[name] && (asOf == 0 || versionOf(v.objects[name]) <= asOf) {
			v.set(name, nil)
		}
	}
	maps.DeleteFunc(v.deleted, func(name Key, last uint64) bool { return !listed[name] && (asOf == 0 || last <= asOf) })
	return nil
}

func (v *view) set(name Key, after Object) {
	before := v.objects[name]
	v.objects[name] = after
	if after == nil {
		delete(v.objects, name)
	}
	v.reconciler.Enqueue(v.reconciler.planner.Observe(v.resource, before, after))
}

// sync is one round: it plans the keys that are due, and performs their writes.
func (r *Reconciler) sync(ctx context.Context, now time.Time) (next time.Time, failed []error) {
	for _, key := range slices.SortedFunc(maps.Keys(r.queue), Key.compare) {
		if r.queue[key].After(now) || ctx.Err() != nil {
			continue
		}
		delete(r.queue, key)
		err := r.perform(ctx, r.planner.Plan(key, now))
		if err == nil {
			delete(r.failures, key)
			continue
		}
		r.queue[key] = now.Add(min(minRetry<<min(r.failures[key], 16), maxRetry))
		r.failures[key]++
		// A conflict only means that an event is on its way.
		if !apierrors.IsConflict(err) {
			failed = append(failed, fmt.Errorf("%s: %w", key, err))
		}
	}
	return r.queue.Next(now), failed
}

func (r *Reconciler) perform(ctx context.Context, writes []Write) error {
	for _, w := range writes {
		if err := r.write(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) write(ctx context.Context, w Write) error {
	if w.Do != nil {
		return w.Do()
	}
	v, name := r.views[w.Resource], nameOf(w.Object)
	stored, err := r.client.Write(ctx, w)
	switch {
	case w.Verb == Delete && (err == nil || apierrors.IsNotFound(err)):
		if known := v.objects[name]; known != nil {
			v.deleted[name] = versionOf(known)
			v.set(name, nil)
		}
		return nil
	case err != nil:
		return fmt.Errorf("%s %s %s: %w", w.Verb, w.Resource.Kind, w.Object.GetName(), err)
	}
	return v.Update(stored)
}
