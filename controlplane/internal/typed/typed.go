// Package typed lets planners work with the Go types of their objects.
package typed

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Read returns nil for no object, and for one that does not fit its type, which only an API without a schema stores.
func Read[T any](o reconcile.Object) *T {
	value := new(T)
	if o == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, value) != nil {
		return nil
	}
	return value
}

// Write makes a write of a pointer to an API type.
func Write(verb reconcile.Verb, r reconcile.Resource, object any) reconcile.Write {
	o := &unstructured.Unstructured{Object: content(object)}
	o.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	return reconcile.Write{Verb: verb, Resource: r, Object: o}
}

// WriteStatus gives an object the status that the pointer points at.
func WriteStatus(r reconcile.Resource, o reconcile.Object, status any) reconcile.Write {
	updated := &unstructured.Unstructured{Object: maps.Clone(o.Object)}
	updated.Object["status"] = content(status)
	return reconcile.Write{Verb: reconcile.UpdateStatus, Resource: r, Object: updated}
}

func content(value any) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	if err != nil {
		panic(err) // every API type converts
	}
	return fields
}

// Name is an object's, within its kind.
type Name struct{ Namespace, Name string }

func (n Name) String() string { return n.Namespace + "/" + n.Name }

// Key is the piece of work for the object of that kind and name.
func (n Name) Key(r reconcile.Resource) reconcile.Key {
	return reconcile.Key{Kind: r.Kind, Namespace: n.Namespace, Name: n.Name}
}

// NameOf returns an object's name.
func NameOf(o metav1.Object) Name { return Name{o.GetNamespace(), o.GetName()} }

// Store holds the objects of one kind.
type Store[T any] map[Name]*T

// Observe takes in a change, and returns the object's name and what the store had and has. Either may be nil.
func (s Store[T]) Observe(before, after reconcile.Object) (name Name, old, now *T) {
	name = NameOf(cmp.Or(after, before))
	old, now = s[name], Read[T](after)
	s[name] = now
	if now == nil {
		delete(s, name)
	}
	return name, old, now
}

// Sorted lists a map's keys in the order of their text.
func Sorted[K interface {
	comparable
	String() string
}, V any](m map[K]V) []K {
	return slices.SortedFunc(maps.Keys(m), func(a, b K) int { return cmp.Compare(a.String(), b.String()) })
}

// Owner returns the reference that makes an object the controller of another.
func Owner(r reconcile.Resource, o metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: r.APIVersion(), Kind: r.Kind, Name: o.GetName(), UID: o.GetUID(), Controller: new(true)}}
}

// OwnerOf names the object's controller, if that is of the given resource.
func OwnerOf(o metav1.Object, r reconcile.Resource) (Name, bool) {
	ref := metav1.GetControllerOfNoCopy(o)
	if ref == nil || ref.Kind != r.Kind || ref.APIVersion != r.APIVersion() {
		return Name{}, false
	}
	return Name{o.GetNamespace(), ref.Name}, true
}

// Condition returns a condition that [Stamp] has yet to complete.
func Condition[T, R ~string](kind T, holds bool, reason R, message string) metav1.Condition {
	c := metav1.Condition{Type: string(kind), Status: metav1.ConditionFalse, Reason: string(reason), Message: message}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// Stamp returns the conditions with their generation, and with the time of their last transition from old.
func Stamp(old []metav1.Condition, generation int64, now time.Time, conditions ...metav1.Condition) []metav1.Condition {
	conditions = slices.Clone(conditions)
	for i := range conditions {
		c := &conditions[i]
		c.ObservedGeneration, c.LastTransitionTime = generation, metav1.NewTime(now)
		if last := meta.FindStatusCondition(old, c.Type); last != nil && last.Status == c.Status {
			c.LastTransitionTime = last.LastTransitionTime
		}
	}
	return conditions
}
