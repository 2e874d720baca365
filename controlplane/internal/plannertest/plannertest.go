// Package plannertest runs a planner against objects in memory, with no socket and no goroutine.
package plannertest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Fataler is a *testing.T, or a property test's.
type Fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Cluster stores objects, and shows them to one planner at a time.
type Cluster struct {
	t       Fataler
	objects map[reconcile.Key]reconcile.Object
	version int
	planner reconcile.Planner
	loop    *Stepper
	writes  []string

	// AfterWrite, if set, is called after each write of the planner. Refuse makes writes fail.
	AfterWrite func()
	Refuse     func(reconcile.Write) error
}

// New returns an empty cluster with a planner.
func New(t Fataler, planner reconcile.Planner) *Cluster {
	c := &Cluster{t: t, objects: map[reconcile.Key]reconcile.Object{}}
	c.Restart(planner)
	return c
}

// Restart replaces the planner with one that lists every object afresh.
func (c *Cluster) Restart(planner reconcile.Planner) {
	c.planner, c.loop = planner, NewStepper(reconcile.NewReconciler(planner, c).Controller())
	for _, r := range planner.Resources() {
		c.loop.List(r, c.all(r.Kind), "")
	}
}

func (c *Cluster) all(kind string) (objects []reconcile.Object) {
	for _, key := range slices.SortedFunc(maps.Keys(c.objects), func(a, b reconcile.Key) int { return strings.Compare(a.String(), b.String()) }) {
		if key.Kind == kind {
			objects = append(objects, c.objects[key])
		}
	}
	return objects
}

func keyOf(o reconcile.Object) reconcile.Key {
	return reconcile.Key{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (c *Cluster) notify(o reconcile.Object, deleted bool) {
	for _, r := range c.planner.Resources() {
		if r.Kind == o.GetKind() {
			c.loop.Event(r, o, deleted)
		}
	}
}

// store gives an object the metadata that an API would. Each new one is a second younger than the last.
func (c *Cluster) store(o reconcile.Object) reconcile.Object {
	c.version++
	o = o.DeepCopy()
	o.SetResourceVersion(strconv.Itoa(c.version))
	old := c.objects[keyOf(o)]
	if old == nil {
		old = &unstructured.Unstructured{Object: map[string]any{}}
		old.SetUID(types.UID(fmt.Sprint("uid-", c.version)))
		old.SetCreationTimestamp(metav1.Unix(int64(c.version), 0))
	}
	o.SetUID(old.GetUID())
	o.SetCreationTimestamp(old.GetCreationTimestamp())
	o.SetGeneration(old.GetGeneration())
	if !equality.Semantic.DeepEqual(o.Object["spec"], old.Object["spec"]) {
		o.SetGeneration(old.GetGeneration() + 1)
	}
	if o.Object["status"] == nil && old.Object["status"] != nil {
		o.Object["status"] = old.Object["status"]
	}
	c.objects[keyOf(o)] = o
	return o
}

// Apply creates or replaces objects, each given as YAML or as a value that marshals to one.
func (c *Cluster) Apply(objects ...any) {
	c.t.Helper()
	for _, object := range objects {
		body, err := json.Marshal(object)
		if text, isText := object.(string); isText {
			body, err = yaml.YAMLToJSON([]byte(text))
		}
		o := &unstructured.Unstructured{}
		if err == nil {
			err = o.UnmarshalJSON(body)
		}
		if err != nil {
			c.t.Fatalf("%v: %v", object, err)
		}
		c.notify(c.store(o), false)
	}
}

// Delete deletes an object.
func (c *Cluster) Delete(kind, namespace, name string) {
	key := reconcile.Key{Kind: kind, Namespace: namespace, Name: name}
	c.notify(c.objects[key], true)
	delete(c.objects, key)
}

// Write implements reconcile.Client.
func (c *Cluster) Write(_ context.Context, w reconcile.Write) (stored reconcile.Object, err error) {
	old := c.objects[keyOf(w.Object)]
	if c.Refuse != nil {
		err = c.Refuse(w)
	}
	switch {
	case err != nil:
		return nil, err
	case (old == nil) != (w.Verb == reconcile.Create) || old != nil && old.Object["addressType"] != w.Object.Object["addressType"]:
		c.t.Fatalf("no API would %s %s", w.Verb, keyOf(w.Object))
	case w.Verb == reconcile.Delete:
		delete(c.objects, keyOf(old))
	case w.Verb == reconcile.UpdateStatus:
		updated := old.DeepCopy()
		updated.Object["status"] = w.Object.Object["status"]
		stored = c.store(updated)
	default:
		stored = c.store(w.Object)
	}
	c.writes = append(c.writes, fmt.Sprint(w.Verb, " ", keyOf(w.Object)))
	if c.AfterWrite != nil {
		c.AfterWrite()
	}
	return stored, nil
}

// Settle runs the planner until it rests, or a write fails. It returns the writes that it made.
func (c *Cluster) Settle() []string {
	c.t.Helper()
	c.writes = nil
	for range 20 {
		if len(c.loop.Step(time.Minute)) > 0 || c.loop.Next.IsZero() {
			return c.writes
		}
	}
	c.t.Fatalf("the planner does not come to rest: %v", c.writes)
	return nil
}

// List returns the objects of a kind, in the order of their names.
func List[T any](c *Cluster, kind string) []T {
	c.t.Helper()
	var list []T
	body, err := json.Marshal(c.all(kind))
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		c.t.Fatalf("list %s: %v", kind, err)
	}
	return list
}
