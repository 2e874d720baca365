package objects

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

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

// SliceController is Kubernetes' own EndpointSlice controller, on a tier that has one.
type SliceController interface {
	// Manages reports whether it writes the slices of the Service, which nobody else then may.
	Manages(service string) bool
	// Follow is called after each change to one of the timeline's own Services or slices, and returns once the slices show it.
	Follow() error
}

// Writer writes a timeline's Services, slices and plain objects, in the same way on every tier.
type Writer struct {
	// Controller is nil if the writer is to write every slice.
	Controller SliceController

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

// PutService creates or replaces a Service. Its slices carry its labels, and change with them.
func (w *Writer) PutService(s timeline.Service) error {
	var labels map[string]string
	if last := w.book.services[s.Name]; last != nil {
		labels = last.labels
	}
	if err := w.Apply(w.book.Service(s)); err != nil {
		return err
	}
	if maps.Equal(labels, s.Labels) || w.managed(s.Name) {
		return w.follow(s.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(w.slices)) {
		if w.slices[name].Service != s.Name {
			continue
		}
		if err := w.Apply(w.book.Slice(w.slices[name])); err != nil {
			return err
		}
	}
	return w.follow(s.Name)
}

// DeleteService leaves the Service's slices alone.
func (w *Writer) DeleteService(name string) error {
	if err := w.api.Delete("v1", "Service", w.book.services[name].namespace, name); err != nil {
		return err
	}
	return w.follow(name)
}

// PutSlice creates or replaces an EndpointSlice.
func (w *Writer) PutSlice(s timeline.Slice) error {
	w.slices[s.Name] = s
	if !w.managed(s.Service) {
		if err := w.Apply(w.book.Slice(s)); err != nil {
			return err
		}
	}
	return w.follow(s.Name)
}

// List writes the slices again that have waited for a pod to get its addresses.
func (w *Writer) List(pod string) error {
	for _, name := range slices.Sorted(maps.Keys(w.slices)) {
		if !slices.ContainsFunc(w.slices[name].Endpoints, func(e timeline.Endpoint) bool { return e.Pod == pod }) {
			continue
		}
		if err := w.Apply(w.book.Slice(w.slices[name])); err != nil {
			return err
		}
	}
	return nil
}

// DeleteSlice deletes an EndpointSlice.
func (w *Writer) DeleteSlice(name string) error {
	s := w.slices[name]
	delete(w.slices, name)
	if !w.managed(s.Service) {
		if err := w.api.Delete("discovery.k8s.io/v1", "EndpointSlice", cmp.Or(s.Namespace, timeline.Namespace), name); err != nil {
			return err
		}
	}
	return w.follow(name)
}

func (w *Writer) managed(service string) bool {
	return w.Controller != nil && w.Controller.Manages(service)
}

func (w *Writer) follow(name string) error {
	if w.Controller == nil || strings.HasPrefix(name, timeline.ReservedPrefix) {
		return nil
	}
	return w.Controller.Follow()
}

// ApplyText writes an object in JSON, with the addresses that it refers to as $(NAME.IPv4) filled in.
func (w *Writer) ApplyText(object string) error {
	variables := w.book.Variables()
	if err := errors.Join(w.book.reserve(object, variables), w.book.issue(object, variables), w.book.nameAddresses(object, variables)); err != nil {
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
