package netns

import (
	"encoding/json"
	"net/http"

	"github.com/throughline/throughline/conformance/history"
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

func (w *world) apply(object any) error { return w.writer.Apply(object) }
