package netns

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/realapi"
)

// api is a world's Kubernetes API. See [kubeapi.Server] for what the methods do.
type api interface {
	http.Handler
	Apply(object []byte) (json.RawMessage, error)
	Delete(apiVersion, kind, namespace, name string) error
	Unserved() []string
}

// malformedLabel marks a timeline whose NetworkPolicies are not all valid.
const malformedLabel = "malformed-policy"

func (w *world) openAPI() (api, error) {
	if !w.job.RealAPI {
		return kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:w.network.Families], OnChange: w.changed})
	}
	// The world was given the network namespace of its server.
	dial, err := realapi.DialInto(w.box.Given(0))
	if err != nil {
		return nil, err
	}
	client, err := realapi.Connect(context.Background(), dial, w.changed)
	if err != nil {
		return nil, err
	}
	client.MalformedPolicies = slices.Contains(w.job.Timeline.Labels, malformedLabel)
	return client, nil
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
	if o.Body != nil && c.Kind == "CustomResourceDefinition" {
		o.Body = withoutVersions(o.Body)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorded.Objects = append(w.recorded.Objects, o)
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

func (w *world) apply(object any) error { return w.writer.Apply(object) }
