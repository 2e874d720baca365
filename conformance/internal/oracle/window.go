package oracle

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Window is a span through which objects are read.
type Window struct {
	Span Span
	// Mixed means that something which has been read changed within the span.
	Mixed bool
}

// Versions returns, for each object that relevant accepts at some time of the span, all its versions in it. The others among them are nil.
func Versions[T any](w *Window, s Store[T], relevant func(*T) bool) [][]*T {
	objects := s.during(w.Span, relevant)
	w.Mixed = w.Mixed || slices.ContainsFunc(objects, func(versions []*T) bool { return len(versions) > 1 })
	return objects
}

// Specs is Versions, but takes no notice of changes to the status.
func Specs[T any, P interface {
	*T
	metav1.Object
}](w *Window, s Store[T], relevant func(*T) bool) [][]*T {
	objects := s.during(w.Span, relevant)
	for i, all := range objects {
		objects[i] = slices.CompactFunc(all, func(a, b *T) bool {
			return a == b || a != nil && b != nil && SameSpec(P(a), P(b))
		})
		w.Mixed = w.Mixed || len(objects[i]) > 1
	}
	return objects
}

// SameSpec reports whether two versions of a custom resource or a Namespace differ in nothing that a controller acts on.
func SameSpec(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels())
}

// SpecsOf returns the versions of one object. Nil stands for its absence.
func SpecsOf[T any, P interface {
	*T
	metav1.Object
}](w *Window, s Store[T], namespace, name string) []*T {
	key := namespace + "/" + name
	if all := Specs[T, P](w, Store[T]{key: s[key]}, func(*T) bool { return true }); len(all) > 0 {
		return all[0]
	}
	return []*T{nil}
}
