package simulated

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
)

// api is the embedded API, whose changes reach clients as events on the clock.
type api struct {
	*kubeapi.Server
	*environment
	recorder *world.Recorder
	// objects has those that exist, by kind and then by name.
	objects map[string]map[string]*version
	last    *version
	clients []*client
}

// version is one change, decoded at most once for all who get it.
type version struct {
	kubeapi.Change
	// name is "namespace/name", or the name alone.
	name    string
	typed   any
	generic *unstructured.Unstructured
}

// own reports whether the object is one of the testbed's own, such as a canary's.
func (v *version) own() bool {
	return strings.HasPrefix(v.Name, timeline.ReservedPrefix) || strings.HasPrefix(v.Namespace, timeline.ReservedPrefix)
}

func (a *api) changed(c kubeapi.Change) {
	v := &version{Change: c, name: strings.TrimPrefix(c.Namespace+"/"+c.Name, "/")}
	a.recorder.Stored(c)
	a.last = v
	if a.objects[c.Kind] == nil {
		a.objects[c.Kind] = map[string]*version{}
	}
	if c.Deleted {
		delete(a.objects[c.Kind], v.name)
	} else {
		a.objects[c.Kind][v.name] = v
	}
	for _, client := range a.clients {
		client.changed(v)
	}
}

// typed returns a Node, a Pod, a Service or an EndpointSlice as its own type.
func (a *api) typed(v *version) any {
	if v.typed == nil {
		switch v.Kind {
		case "Node":
			v.typed = &corev1.Node{}
		case "Pod":
			v.typed = &corev1.Pod{}
		case "Service":
			v.typed = &corev1.Service{}
		default:
			v.typed = &discoveryv1.EndpointSlice{}
		}
		a.check(v, json.Unmarshal(v.Object, v.typed))
	}
	return v.typed
}

func (a *api) generic(v *version) *unstructured.Unstructured {
	if v.generic == nil {
		v.generic = &unstructured.Unstructured{}
		a.check(v, v.generic.UnmarshalJSON(v.Object))
	}
	return v.generic
}

func (a *api) check(v *version, err error) {
	if err != nil {
		a.fail(fmt.Errorf("decode %s %s: %w", v.Kind, v.name, err))
	}
}
