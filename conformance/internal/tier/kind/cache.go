package kind

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
)

const (
	// patience bounds each wait for Kubernetes itself. It is no promise of the target's.
	patience = 3 * time.Minute
	// system is the namespace of deploy/.
	system = "throughline-system"
)

// cache keeps the present version of every object that is watched, and passes the scenario's own on to the history.
type cache struct {
	record func(kubeapi.Change)
	// names has the timeline's name for each of the cluster's nodes that it uses.
	names map[string]string
	// foreign has the namespaces that are not the scenario's.
	foreign []string

	mu      sync.Mutex
	present map[timeline.ObjectRef]*version
	failed  error
}

// version is an object as last seen. It does not change.
type version struct {
	*unstructured.Unstructured
	// decoded is the object as a Go value, once somebody has asked.
	decoded any
}

func newCache(record func(kubeapi.Change), names map[string]string, foreign ...string) *cache {
	return &cache{
		record: record, names: names, present: map[timeline.ObjectRef]*version{},
		foreign: append(foreign, system, "kube-system", "kube-public", "kube-node-lease", "local-path-storage"),
	}
}

func (c *cache) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed = cmp.Or(c.failed, err)
}

func (c *cache) err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failed
}

func refOf(o *unstructured.Unstructured) timeline.ObjectRef {
	return timeline.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (c *cache) take(object *unstructured.Unstructured, deleted bool) {
	object.SetManagedFields(nil)
	ref := refOf(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.present[ref] = &version{Unstructured: object}
	if deleted {
		delete(c.present, ref)
	}
	if !c.ofScenario(ref) {
		return
	}
	body, err := json.Marshal(object.Object)
	c.failed = cmp.Or(c.failed, err)
	for real, name := range c.names {
		body = bytes.ReplaceAll(body, []byte(strconv.Quote(real)), []byte(strconv.Quote(name)))
	}
	if ref.Kind == "Node" {
		ref.Name = c.names[ref.Name]
	}
	c.record(kubeapi.Change{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Deleted: deleted, Object: body})
}

func (c *cache) ofScenario(ref timeline.ObjectRef) bool {
	switch ref.Kind {
	case "Node":
		return c.names[ref.Name] != ""
	case "Namespace":
		return ref.Name == timeline.Namespace || !slices.Contains(c.foreign, ref.Name)
	case "Service", "EndpointSlice":
		if ref.Namespace == timeline.Namespace && ref.Name == "kubernetes" {
			return false
		}
	}
	return !slices.Contains(c.foreign, ref.Namespace)
}

// versions returns the present objects that the filter accepts.
func (c *cache) versions(accept func(timeline.ObjectRef) bool) (found []*version) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ref, v := range c.present {
		if accept(ref) {
			found = append(found, v)
		}
	}
	return found
}

// all returns a kind's present objects. The caller must not change them.
func all[T any](c *cache, kind string) (objects []*T) {
	for _, v := range c.versions(func(ref timeline.ObjectRef) bool { return ref.Kind == kind }) {
		objects = append(objects, decode[T](c, v))
	}
	return objects
}

// one returns a present object, or nil.
func one[T any](c *cache, kind, namespace, name string) *T {
	for _, v := range c.versions(func(ref timeline.ObjectRef) bool {
		return ref.Kind == kind && ref.Namespace == namespace && ref.Name == name
	}) {
		return decode[T](c, v)
	}
	return nil
}

func decode[T any](c *cache, v *version) *T {
	c.mu.Lock()
	defer c.mu.Unlock()
	object, known := v.decoded.(*T)
	if !known {
		object = new(T)
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(v.Object, object)
		v.decoded, c.failed = object, cmp.Or(c.failed, err)
	}
	return object
}

// errPending is wrapped by a condition that may yet come true.
var errPending = errors.New("still")

func pending(format string, args ...any) error {
	return fmt.Errorf("%w %s", errPending, fmt.Sprintf(format, args...))
}

// await waits for as long as the condition says that it is pending.
func (c *cache) await(condition func() error) (err error) {
	met := awake.Poll(context.Background(), 10*time.Millisecond, patience, func() bool {
		if err = c.err(); err == nil {
			err = condition()
		}
		return !errors.Is(err, errPending)
	})
	if !met {
		return fmt.Errorf("after %s, %w", patience, err)
	}
	return err
}
