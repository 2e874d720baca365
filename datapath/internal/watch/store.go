package watch

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// kept is what remains of an object once it has been read.
type kept[V any] struct {
	name cache.ObjectName
	// source is the name of its Source, which has the same namespace.
	source string
	value  V
}

// store holds one resource for a watch. A relist replaces its content in
// one step, so the agent never acts on half of one.
type store[T metav1.Object, V any] struct {
	cache *Cache
	pods  bool
	read  func(T) (source string, value V)

	objects map[cache.ObjectName]*kept[V]
	// bySource is sorted by name. It is nil where each object is its own source.
	bySource map[Source][]*kept[V]
}

func newStore[T metav1.Object, V any](c *Cache, read func(T) (string, V)) *store[T, V] {
	return &store[T, V]{cache: c, read: read, objects: map[cache.ObjectName]*kept[V]{}}
}

// named returns the object that is the source, or zero.
func (s *store[T, V]) named(source Source) (value V) {
	if k := s.objects[cache.NewObjectName(source.Namespace, source.Name)]; k != nil {
		value = k.value
	}
	return value
}

// of returns a source's objects by name.
func (s *store[T, V]) of(source Source) (values []V) {
	for _, k := range s.bySource[source] {
		values = append(values, k.value)
	}
	return values
}

func (s *store[T, V]) keep(item any) (*kept[V], error) {
	switch item := item.(type) {
	case *kept[V]:
		return item, nil
	case T:
		source, value := s.read(item)
		return &kept[V]{cache.MetaObjectToName(item), source, value}, nil
	}
	return nil, fmt.Errorf("the API sent %T in place of %T", item, *new(T))
}

// Transformer lets a reflector drop each object of a streamed list as soon as it has come.
func (s *store[T, V]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.keep(item) }
}

// change reads the items, and then calls apply.
func (s *store[T, V]) change(items []any, apply func([]*kept[V])) (err error) {
	objects := make([]*kept[V], len(items))
	for i, item := range items {
		if objects[i], err = s.keep(item); err != nil {
			return err
		}
	}
	apply(objects)
	return nil
}

func (s *store[T, V]) sourceOf(k *kept[V]) Source {
	return Source{Pod: s.pods, Namespace: k.name.Namespace, Name: k.source}
}

func (s *store[T, V]) place(source Source, name cache.ObjectName) int {
	i, _ := slices.BinarySearchFunc(s.bySource[source], name.Name, func(k *kept[V], name string) int { return strings.Compare(k.name.Name, name) })
	return i
}

func (s *store[T, V]) put(k *kept[V]) {
	s.forget(k.name)
	source := s.sourceOf(k)
	s.objects[k.name], s.cache.dirty[source] = k, true
	if s.bySource != nil {
		s.bySource[source] = slices.Insert(s.bySource[source], s.place(source, k.name), k)
	}
}

func (s *store[T, V]) forget(name cache.ObjectName) {
	old, exists := s.objects[name]
	if !exists {
		return
	}
	source := s.sourceOf(old)
	s.cache.dirty[source] = true
	delete(s.objects, name)
	if all := s.bySource[source]; len(all) > 1 {
		i := s.place(source, name)
		s.bySource[source] = slices.Delete(all, i, i+1)
	} else {
		delete(s.bySource, source)
	}
}

func (s *store[T, V]) Add(item any) error { return s.Update(item) }

func (s *store[T, V]) Update(item any) error {
	return s.change([]any{item}, func(objects []*kept[V]) { s.put(objects[0]) })
}

func (s *store[T, V]) Delete(item any) error {
	return s.change([]any{item}, func(objects []*kept[V]) { s.forget(objects[0].name) })
}

func (s *store[T, V]) Replace(items []any, _ string) error {
	return s.change(items, func(objects []*kept[V]) {
		for name := range s.objects {
			s.forget(name)
		}
		s.objects = make(map[cache.ObjectName]*kept[V], len(objects))
		for _, object := range objects {
			s.put(object)
		}
	})
}

func (s *store[T, V]) Resync() error { return nil }
