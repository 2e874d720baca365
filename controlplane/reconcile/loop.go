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

// Loop feeds a planner and performs its writes. It plans nothing until the first full sync, never lets
// an old event undo a newer write in the planner's view, and retries. It is not safe for concurrent use.
type Loop struct {
	planner Planner
	views   map[Resource]*view
	// due has the keys to plan, each with its earliest time. Failures counts those of each in a row.
	due      map[Key]time.Time
	failures map[Key]int
}

// view is what the planner has been told of one resource, by namespace and name.
type view struct {
	listed  bool
	objects map[Key]Object
	// deleted has the last version of each object that the loop has deleted, until the event comes.
	deleted map[Key]uint64
}

// NewLoop returns a loop that knows no object.
func NewLoop(planner Planner) *Loop {
	l := &Loop{planner: planner, views: map[Resource]*view{}, due: map[Key]time.Time{}, failures: map[Key]int{}}
	for _, r := range planner.Resources() {
		l.views[r] = &view{objects: map[Key]Object{}, deleted: map[Key]uint64{}}
	}
	if starter, ok := planner.(Starter); ok {
		l.Wake(starter.Start())
	}
	return l
}

// Wake has the keys planned in the next round.
func (l *Loop) Wake(keys []Key) {
	for _, key := range keys {
		l.due[key] = time.Time{}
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

// Put takes in a new or changed object.
func (l *Loop) Put(r Resource, o Object) {
	v, name := l.views[r], nameOf(o)
	if version := versionOf(o); version == 0 || version > max(versionOf(v.objects[name]), v.deleted[name]) {
		delete(v.deleted, name)
		l.tell(r, name, o)
	}
}

// Remove takes in the event of a deletion.
func (l *Loop) Remove(r Resource, o Object) {
	v, name := l.views[r], nameOf(o)
	if versionOf(o) >= v.deleted[name] {
		delete(v.deleted, name)
	}
	if known := v.objects[name]; known != nil && (known.GetUID() == o.GetUID() || versionOf(known) < versionOf(o)) {
		l.tell(r, name, nil)
	}
}

// Replace takes in a full list, as of a resource version. Without one, the list is taken for the newest.
func (l *Loop) Replace(r Resource, objects []Object, version string) {
	v, listed := l.views[r], map[Key]bool{}
	for _, o := range objects {
		listed[nameOf(o)] = true
		l.Put(r, o)
	}
	asOf := number(version)
	for _, name := range slices.SortedFunc(maps.Keys(v.objects), Key.compare) {
		if !listed[name] && (asOf == 0 || versionOf(v.objects[name]) <= asOf) {
			l.tell(r, name, nil)
		}
	}
	maps.DeleteFunc(v.deleted, func(name Key, last uint64) bool { return !listed[name] && (asOf == 0 || last <= asOf) })
	v.listed = true
}

func (l *Loop) tell(r Resource, name Key, after Object) {
	v := l.views[r]
	before := v.objects[name]
	if v.objects[name] = after; after == nil {
		delete(v.objects, name)
	}
	l.Wake(l.planner.Observe(r, before, after))
}

// Listed reports whether every resource has been listed in full.
func (l *Loop) Listed() bool {
	for _, v := range l.views {
		if !v.listed {
			return false
		}
	}
	return true
}

// Round plans the keys that are due, and performs their writes. It returns what failed.
func (l *Loop) Round(ctx context.Context, client Client, now time.Time) (failed []error) {
	if !l.Listed() {
		return nil
	}
	for _, key := range slices.SortedFunc(maps.Keys(l.due), Key.compare) {
		if l.due[key].After(now) || ctx.Err() != nil {
			continue
		}
		delete(l.due, key)
		err := l.perform(ctx, client, l.planner.Plan(key, now))
		if err == nil {
			delete(l.failures, key)
			continue
		}
		l.due[key] = now.Add(min(minRetry<<min(l.failures[key], 16), maxRetry))
		l.failures[key]++
		failed = append(failed, fmt.Errorf("%s: %w", key, err))
	}
	return failed
}

func (l *Loop) perform(ctx context.Context, client Client, writes []Write) error {
	for _, w := range writes {
		if w.Do != nil {
			if err := w.Do(); err != nil {
				return err
			}
			continue
		}
		stored, err := client.Write(ctx, w)
		switch v, name := l.views[w.Resource], nameOf(w.Object); {
		case w.Verb == Delete && (err == nil || apierrors.IsNotFound(err)):
			if known := v.objects[name]; known != nil {
				v.deleted[name] = versionOf(known)
				l.tell(w.Resource, name, nil)
			}
		case err != nil:
			return fmt.Errorf("%s %s %s: %w", w.Verb, w.Resource.Kind, w.Object.GetName(), err)
		default:
			l.Put(w.Resource, stored)
		}
	}
	return nil
}

// Next returns when a round is next needed, if one is. A time that has passed means now.
func (l *Loop) Next() (at time.Time, needed bool) {
	if !l.Listed() {
		return at, false
	}
	for _, due := range l.due {
		if !needed || due.Before(at) {
			at, needed = due, true
		}
	}
	return at, needed
}
