package kind

import (
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/scenarios/timeline"
)

// scenarioAPI is the API as a scenario writes to it. It implements world.Cluster.
type scenarioAPI struct {
	api      *api
	proxy    *apiProxy
	machines *machines
	pods     *pods
	// applied has the objects that the scenario wrote, and defined the kinds of its custom resources.
	applied map[timeline.ObjectRef]bool
	defined map[string]bool
}

func (s *scenarioAPI) Unserved() []string { return s.proxy.unserved() }
func (s *scenarioAPI) SliceController() objects.SliceController {
	return &sliceController{pods: s.pods}
}
func (s *scenarioAPI) PutNode(node *corev1.Node) error {
	return s.machines.named(node.Name).describe(node)
}

func (s *scenarioAPI) PutPod(object *corev1.Pod) error {
	p := s.pods.byName[object.Name]
	if maps.Equal(p.object.Labels, object.Labels) {
		return nil
	}
	p.object.Labels = object.Labels
	return p.writeLabels()
}

func (s *scenarioAPI) Apply(object []byte) (json.RawMessage, error) {
	wanted, err := s.forCluster(object)
	if err != nil {
		return nil, err
	}
	isDefinition := wanted.GetKind() == "CustomResourceDefinition"
	if !isDefinition {
		if err := s.api.watch(wanted.GetAPIVersion(), wanted.GetKind()); err != nil {
			return nil, err
		}
	}
	stored, err := s.api.applyObject(wanted)
	if err != nil {
		return nil, err
	}
	if isDefinition {
		return object, s.watchDefined(stored)
	}
	s.applied[refOf(stored)] = true
	return stored.MarshalJSON()
}

// forCluster gives a selected Service its selector, and a slice the real names of its nodes.
func (s *scenarioAPI) forCluster(object []byte) (*unstructured.Unstructured, error) {
	wanted := &unstructured.Unstructured{}
	if err := wanted.UnmarshalJSON(object); err != nil {
		return nil, err
	}
	endpoints, _ := wanted.Object["endpoints"].([]any)
	for _, item := range endpoints {
		endpoint, _ := item.(fields)
		if name, _ := endpoint["nodeName"].(string); s.machines.named(name) != nil {
			endpoint["nodeName"] = s.machines.named(name).name
		}
	}
	if wanted.GetKind() != "Service" || !s.pods.selection.selected[wanted.GetName()] {
		return wanted, nil
	}
	var service corev1.Service
	if err := json.Unmarshal(object, &service); err != nil {
		return nil, err
	}
	service.Spec.Selector = map[string]string{selectorLabel(service.Name): "true"}
	for i, port := range service.Spec.Ports {
		service.Spec.Ports[i].TargetPort = intstr.FromString(s.pods.selection.names[servicePort{service.Name, port.Name, timeline.Protocol(port.Protocol)}])
	}
	return toUnstructured(service)
}

// watchDefined gives the history the objects of a custom resource.
func (s *scenarioAPI) watchDefined(definition *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	s.defined[kind] = true
	for _, item := range versions {
		if version, _ := item.(fields); version["storage"] == true {
			return s.api.watch(fmt.Sprint(group, "/", version["name"]), kind)
		}
	}
	return nil
}

func (s *scenarioAPI) Delete(apiVersion, kind, namespace, name string) error {
	switch kind {
	case "Pod":
		return s.pods.byName[name].deleteObject()
	case "Node":
		return s.machines.named(name).unregister()
	}
	if err := s.api.watch(apiVersion, kind); err != nil {
		return err
	}
	return s.api.remove(timeline.ObjectRef{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}, metav1.DeleteOptions{})
}

// clear deletes the scenario's objects, and what controllers made of them. Namespaces stay, empty.
func (s *scenarioAPI) clear() error {
	return s.api.await(func() error {
		left := s.api.versions(func(ref timeline.ObjectRef) bool {
			return s.api.ofScenario(ref) && (s.applied[ref] || ref.Kind == "Service" || ref.Kind == "EndpointSlice" || s.defined[ref.Kind]) && ref.Kind != "Namespace"
		})
		for _, v := range left {
			if err := s.api.delete(refOf(v.Unstructured), metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
		if len(left) > 0 {
			return pending("has the %s %s", left[0].GetKind(), left[0].GetName())
		}
		return nil
	})
}
