package netns

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
)

// api is a world's Kubernetes API. See [kubeapi.Server] for what the methods do.
type api interface {
	http.Handler
	Apply(object []byte) (json.RawMessage, error)
	Delete(apiVersion, kind, namespace, name string) error
	Unserved() []string
}

func (w *world) openAPI() (api, error) {
	return kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:w.network.Families], OnChange: w.changed})
}

// changed records a version of an object, unless it is only a target's chatter.
func (w *world) changed(c kubeapi.Change) {
	if c.Kind == "Event" || c.Kind == "Lease" {
		return
	}
	o := history.Object{
		ObjectRef: timeline.ObjectRef{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name},
		At:        w.Now(), Deleted: c.Deleted,
	}
	if !c.Deleted {
		o.Body = c.Object
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorded.Objects = append(w.recorded.Objects, o)
}

func (w *world) apply(object any) error {
	body, err := json.Marshal(object)
	if err == nil {
		_, err = w.api.Apply(body)
	}
	return err
}

// write performs an action on API objects.
func (w *world) write(a timeline.Action) error {
	switch {
	case a.PutService != nil:
		return w.putService(*a.PutService)
	case a.DeleteService != "":
		return w.api.Delete("v1", "Service", timeline.Namespace, a.DeleteService)
	case a.PutSlice != nil:
		w.slices[a.PutSlice.Name] = *a.PutSlice
		return w.apply(w.book.Slice(*a.PutSlice))
	case a.DeleteSlice != "":
		delete(w.slices, a.DeleteSlice)
		return w.api.Delete("discovery.k8s.io/v1", "EndpointSlice", timeline.Namespace, a.DeleteSlice)
	case a.Apply != nil:
		return w.applyRaw(a.Apply)
	case a.Delete != nil:
		return w.api.Delete(a.Delete.APIVersion, a.Delete.Kind, a.Delete.Namespace, a.Delete.Name)
	}
	return errors.New("the netns tier does not know this action")
}

func (w *world) putService(s timeline.Service) error {
	err := w.apply(w.book.Service(s))
	// Slices carry their Service's labels. A write that changes nothing is no event.
	for _, name := range slices.Sorted(maps.Keys(w.slices)) {
		if slice := w.slices[name]; err == nil && slice.Service == s.Name {
			err = w.apply(w.book.Slice(slice))
		}
	}
	return err
}

func (w *world) applyRaw(object json.RawMessage) error {
	stored, err := w.api.Apply([]byte(runner.Expand(string(object), w.book.Variables())))
	if err != nil {
		return err
	}
	var service corev1.Service
	if json.Unmarshal(stored, &service) == nil && service.APIVersion == "v1" && service.Kind == "Service" {
		w.book.Applied(&service)
	}
	return nil
}
