package objects

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// API is what a Writer needs of a Kubernetes API.
type API interface {
	// Apply creates or replaces an object, status included, and returns it as stored.
	Apply(object []byte) (json.RawMessage, error)
	Delete(apiVersion, kind, namespace, name string) error
}

// Writer performs a timeline's actions on API objects, in the same way on every tier.
type Writer struct {
	book *Book
	api  API
	// slices are the ones that exist, which follow their Service's labels.
	slices map[string]timeline.Slice
}

// NewWriter returns a writer that has written nothing.
func NewWriter(book *Book, api API) *Writer {
	return &Writer{book: book, api: api, slices: map[string]timeline.Slice{}}
}

// Apply writes any value that marshals to an object.
func (w *Writer) Apply(object any) error {
	body, err := json.Marshal(object)
	if err == nil {
		_, err = w.api.Apply(body)
	}
	return err
}

// Do performs an action on Services, slices or plain objects.
func (w *Writer) Do(a timeline.Action) error {
	switch {
	case a.PutService != nil:
		return w.putService(*a.PutService)
	case a.DeleteService != "":
		return w.api.Delete("v1", "Service", w.book.services[a.DeleteService].namespace, a.DeleteService)
	case a.PutSlice != nil:
		w.slices[a.PutSlice.Name] = *a.PutSlice
		return w.Apply(w.book.Slice(*a.PutSlice))
	case a.DeleteSlice != "":
		namespace := cmp.Or(w.slices[a.DeleteSlice].Namespace, timeline.Namespace)
		delete(w.slices, a.DeleteSlice)
		return w.api.Delete("discovery.k8s.io/v1", "EndpointSlice", namespace, a.DeleteSlice)
	case a.Apply != nil:
		return w.applyRaw(string(a.Apply))
	case a.Delete != nil:
		return w.api.Delete(a.Delete.APIVersion, a.Delete.Kind, a.Delete.Namespace, a.Delete.Name)
	}
	return errors.New("the tier does not know this action")
}

func (w *Writer) putService(s timeline.Service) error {
	var labels map[string]string
	if last := w.book.services[s.Name]; last != nil {
		labels = last.labels
	}
	err := w.Apply(w.book.Service(s))
	if maps.Equal(labels, s.Labels) {
		return err
	}
	// Slices carry their Service's labels.
	for _, name := range slices.Sorted(maps.Keys(w.slices)) {
		if slice := w.slices[name]; err == nil && slice.Service == s.Name {
			err = w.Apply(w.book.Slice(slice))
		}
	}
	return err
}

func (w *Writer) applyRaw(object string) error {
	variables := w.book.Variables()
	if err := w.book.reserve(object, variables); err != nil {
		return err
	}
	stored, err := w.api.Apply([]byte(runner.Expand(object, variables)))
	if err != nil {
		return err
	}
	var service corev1.Service
	if json.Unmarshal(stored, &service) == nil && service.APIVersion == "v1" && service.Kind == "Service" {
		w.book.Applied(&service)
	}
	return nil
}
