package oracle

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
)

// Store holds every version of one kind's objects, by namespace and name.
type Store[T any] map[string][]Version[T]

// Version is an object from a moment on.
type Version[T any] struct {
	At     history.Time
	Object *T // nil while there is none
}

// Add takes in the next version.
func (s Store[T]) Add(o history.Object) error {
	v := Version[T]{At: o.At}
	if !o.Deleted {
		v.Object = new(T)
		if err := json.Unmarshal(o.Body, v.Object); err != nil {
			return err
		}
	}
	key := o.Namespace + "/" + o.Name
	s[key] = append(s[key], v)
	return nil
}

// during returns, for each object that relevant accepts at some time of the
// span, all its versions in the span. The others among them are nil.
func (s Store[T]) during(span Span, relevant func(*T) bool) [][]*T {
	var all [][]*T
	for _, versions := range s {
		objects, some := []*T{nil}, false
		for _, v := range versions {
			if v.At <= span.From {
				objects[0] = v.Object
			} else if v.At <= span.To {
				objects = append(objects, v.Object)
			}
		}
		for i, o := range objects {
			if o != nil && relevant(o) {
				some = true
			} else {
				objects[i] = nil
			}
		}
		if some {
			all = append(all, objects)
		}
	}
	return all
}

// At returns the version of one object at a moment, or nil.
func (s Store[T]) At(key string, t history.Time) *T {
	for _, v := range slices.Backward(s[key]) {
		if v.At <= t {
			return v.Object
		}
	}
	return nil
}

// Moments returns the start of the span and each later time in it at which an object changed, in order.
func (s Store[T]) Moments(span Span) []history.Time {
	times := []history.Time{span.From}
	for _, versions := range s {
		for _, v := range versions {
			if span.From < v.At && v.At <= span.To {
				times = append(times, v.At)
			}
		}
	}
	slices.Sort(times)
	return slices.Compact(times)
}

// Present returns the objects that exist at a moment, in the order of their names.
func (s Store[T]) Present(t history.Time) (objects []*T) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if o := s.At(key, t); o != nil {
			objects = append(objects, o)
		}
	}
	return objects
}
