package watch

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// store holds one resource for a reflector. A relist replaces its content in
// one step, so the agent never acts on half of one.
type store[T metav1.Object] struct {
	cache    *Cache
	sourceOf func(T) Source

	listed   bool
	objects  map[cache.ObjectName]T
	bySource map[Source]map[string]T
}

func newStore[T metav1.Object](c *Cache, sourceOf func(T) Source) *store[T] {
	return &store[T]{cache: c, sourceOf: sourceOf, objects: map[cache.ObjectName]T{}, bySource: map[Source]map[string]T{}}
}

// of returns a source's objects by name.
func (s *store[T]) of(source Source) (objects []T) {
	for _, name := range slices.Sorted(maps.Keys(s.bySource[source])) {
		objects = append(objects, s.bySource[source][name])
	}
	return objects
}

// change calls apply under the lock, with the items as their own type.
func (s *store[T]) change(items []any, apply func([]T)) error {
	objects := make([]T, len(items))
	for i, item := range items {
		var ok bool
		if objects[i], ok = item.(T); !ok {
			return fmt.Errorf("the API sent %T in place of %T", item, objects[i])
		}
	}
	defer s.cache.changed()
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	apply(objects)
	return nil
}

func (s *store[T]) put(object T) {
	name, source := cache.MetaObjectToName(object), s.sourceOf(object)
	s.forget(name)
	object.SetManagedFields(nil)
	if s.bySource[source] == nil {
		s.bySource[source] = map[string]T{}
	}
	s.objects[name], s.bySource[source][name.Name], s.cache.dirty[source] = object, object, true
}

func (s *store[T]) forget(name cache.ObjectName) {
	old, exists := s.objects[name]
	if !exists {
		return
	}
	source := s.sourceOf(old)
	s.cache.dirty[source] = true
	delete(s.objects, name)
	if delete(s.bySource[source], name.Name); len(s.bySource[source]) == 0 {
		delete(s.bySource, source)
	}
}

func (s *store[T]) Add(item any) error { return s.Update(item) }

func (s *store[T]) Update(item any) error {
	return s.change([]any{item}, func(objects []T) { s.put(objects[0]) })
}

func (s *store[T]) Delete(item any) error {
	return s.change([]any{item}, func(objects []T) { s.forget(cache.MetaObjectToName(objects[0])) })
}

func (s *store[T]) Replace(items []any, _ string) error {
	return s.change(items, func(objects []T) {
		for name := range s.objects {
			s.forget(name)
		}
		for _, object := range objects {
			s.put(object)
		}
		s.listed = true
	})
}

func (s *store[T]) Resync() error { return nil }
