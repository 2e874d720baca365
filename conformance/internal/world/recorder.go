package world

import (
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
)

// Recorder keeps the versions of API objects for the history. It is safe for concurrent use.
type Recorder struct {
	now func() history.Time

	mu       sync.Mutex
	versions []history.Object
	// action is when the action at hand began, or history.Never.
	action history.Time
}

// Stored records a version that no client has seen yet.
func (r *Recorder) Stored(c kubeapi.Change) { r.record(c, false) }

// Watched records a version that came from a watch, and that the target may therefore have seen first.
// It is dated from the start of the action at hand.
func (r *Recorder) Watched(c kubeapi.Change) { r.record(c, true) }

func (r *Recorder) record(c kubeapi.Change, backdate bool) {
	// No rule reads these, and a target may write any number of them.
	if c.Kind == "Event" || c.Kind == "Lease" {
		return
	}
	o := history.Object{
		ObjectRef: timeline.ObjectRef{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name},
		At:        r.now(), Deleted: c.Deleted,
	}
	switch {
	case c.Deleted:
	case c.Kind == "CustomResourceDefinition":
		o.Body = withoutVersions(c.Object)
	default:
		o.Body = c.Object
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if backdate {
		o.At = min(o.At, r.action)
	}
	// Versions stay in order, with no two at one moment.
	if len(r.versions) > 0 {
		o.At = max(o.At, r.versions[len(r.versions)-1].At+1)
	}
	r.versions = append(r.versions, o)
}

// withoutVersions leaves out a definition's schemas, which may be larger than all the rest of a history.
func withoutVersions(definition json.RawMessage) json.RawMessage {
	var object map[string]any
	if json.Unmarshal(definition, &object) != nil {
		return definition
	}
	unstructured.RemoveNestedField(object, "spec", "versions")
	short, _ := json.Marshal(object) // it came from JSON
	return short
}

// objects adds versions that are not the API's, which keep their times, and returns all so far.
func (r *Recorder) objects(more ...history.Object) []history.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions = append(r.versions, more...)
	return r.versions
}

// beginAction does nothing while an earlier action has not ended.
func (r *Recorder) beginAction() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.action = min(r.action, r.now())
}

func (r *Recorder) endAction() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.action = history.Never
}
