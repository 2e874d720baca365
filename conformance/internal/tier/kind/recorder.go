package kind

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeclient"
)

const (
	// patience bounds each wait for Kubernetes itself. It is no promise of the target's.
	patience = 3 * time.Minute
	// system is the namespace of deploy/.
	system = "throughline-system"
)

// recorder keeps the present version of every object that it watches, and the history of the scenario's own.
//
// It hears of a version no sooner than the target does. So what comes of an action is dated from the action's
// start, and the action lasts until it has come.
type recorder struct {
	now func() history.Time
	// names has the timeline's name for each of the cluster's nodes that it uses.
	names map[string]string
	// foreign has the namespaces that are not the scenario's.
	foreign []string

	mu      sync.Mutex
	watched map[[2]string]bool
	present map[timeline.ObjectRef]*version
	objects []history.Object
	// acting is when the action at hand began, or history.Never.
	acting history.Time
	failed error
}

// version is an object as last heard of. It does not change.
type version struct {
	kubeclient.Event
	// decoded is the body as a Go value, once somebody has asked.
	decoded any
}

func newRecorder(now func() history.Time, names map[string]string, foreign ...string) *recorder {
	return &recorder{
		now: now, names: names, acting: history.Never, watched: map[[2]string]bool{}, present: map[timeline.ObjectRef]*version{},
		foreign: append(foreign, system, "kube-system", "kube-public", "kube-node-lease", "local-path-storage"),
	}
}

// watch starts to follow a kind, unless it does.
func (r *recorder) watch(client *kubeclient.Client, apiVersion, kind string) error {
	key := [2]string{apiVersion, kind}
	if r.watched[key] {
		return nil
	}
	r.watched[key] = true
	return client.Watch(context.Background(), apiVersion, kind, r.take, r.fail)
}

func (r *recorder) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = cmp.Or(r.failed, err)
}

func (r *recorder) take(e kubeclient.Event) {
	ref := timeline.ObjectRef{APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.present[ref] = (&version{Event: e}); e.Deleted {
		delete(r.present, ref)
	}
	if !r.ofScenario(ref) {
		return
	}
	o := history.Object{ObjectRef: ref, At: min(r.now(), r.acting), Deleted: e.Deleted}
	if o.Kind == "Node" {
		o.Name = r.names[o.Name]
	}
	if !e.Deleted {
		var err error
		o.Body, err = r.translate(e.Body)
		r.failed = cmp.Or(r.failed, err)
	}
	r.append(o)
}

// append keeps the versions in order, no two at one moment. It needs r.mu held.
func (r *recorder) append(o history.Object) {
	if len(r.objects) > 0 {
		o.At = max(o.At, r.objects[len(r.objects)-1].At+1)
	}
	r.objects = append(r.objects, o)
}

// add records versions of objects that are not the API's. They keep their times.
func (r *recorder) add(objects ...history.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objects = append(r.objects, objects...)
}

func (r *recorder) ofScenario(ref timeline.ObjectRef) bool {
	switch ref.Kind {
	case "Node":
		return r.names[ref.Name] != ""
	case "Namespace":
		return ref.Name == timeline.Namespace || !slices.Contains(r.foreign, ref.Name)
	case "Service", "EndpointSlice":
		if ref.Namespace == timeline.Namespace && ref.Name == "kubernetes" {
			return false
		}
	}
	return !slices.Contains(r.foreign, ref.Namespace)
}

// translate gives nodes the timeline's names, and leaves out who wrote which field.
func (r *recorder) translate(body json.RawMessage) (json.RawMessage, error) {
	var object map[string]any
	if err := json.Unmarshal(body, &object); err != nil {
		return nil, err
	}
	metadata, _ := object["metadata"].(map[string]any)
	delete(metadata, "managedFields")
	body, err := json.Marshal(object)
	text := string(body)
	for real, name := range r.names {
		text = strings.ReplaceAll(text, strconv.Quote(real), strconv.Quote(name))
	}
	return json.RawMessage(text), err
}

// begin dates what follows from now, or from the start of an action that has not ended.
func (r *recorder) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acting = min(r.acting, r.now())
}

func (r *recorder) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acting = history.Never
}

func (r *recorder) history() ([]history.Object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.objects, r.failed
}

// versions returns the present objects that the filter accepts.
func (r *recorder) versions(accept func(timeline.ObjectRef) bool) (found []*version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref, v := range r.present {
		if accept(ref) {
			found = append(found, v)
		}
	}
	return found
}

// all returns a kind's present objects. The caller must not change them.
func all[T any](r *recorder, kind string) (objects []*T) {
	for _, v := range r.versions(func(ref timeline.ObjectRef) bool { return ref.Kind == kind }) {
		objects = append(objects, decode[T](r, v))
	}
	return objects
}

// one returns a present object, or nil.
func one[T any](r *recorder, kind, namespace, name string) *T {
	for _, v := range r.versions(func(ref timeline.ObjectRef) bool {
		return ref.Kind == kind && ref.Namespace == namespace && ref.Name == name
	}) {
		return decode[T](r, v)
	}
	return nil
}

func decode[T any](r *recorder, v *version) *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	object, known := v.decoded.(*T)
	if !known {
		object = new(T)
		err := json.Unmarshal(v.Body, object)
		v.decoded, r.failed = object, cmp.Or(r.failed, err)
	}
	return object
}

// errPending is wrapped by a condition that may yet come true.
var errPending = errors.New("still")

func pending(format string, args ...any) error {
	return fmt.Errorf("%w %s", errPending, fmt.Sprintf(format, args...))
}

// await waits for as long as the condition says that it is pending.
func (r *recorder) await(condition func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if _, err := r.history(); err != nil {
			return err
		}
		if err := condition(); !errors.Is(err, errPending) {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %w", patience, err)
		}
	}
}
