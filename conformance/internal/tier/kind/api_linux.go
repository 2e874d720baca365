package kind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/throughline/throughline/scenarios/timeline"
)

// fields is a part of an object, such as a merge patch.
type fields = map[string]any

// scenarioAPI is the API as a scenario writes to it. Each write lasts until the history has it.
type scenarioAPI struct{ *world }

func (a scenarioAPI) Apply(object []byte) (json.RawMessage, error) {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(object, &head); err != nil {
		return nil, err
	}
	if head.Kind == "CustomResourceDefinition" {
		return a.define(object)
	}
	if err := a.recorder.watch(a.client, head.APIVersion, head.Kind); err != nil {
		return nil, err
	}
	var err error
	if head.Kind == "Service" && a.selection.selected[head.Name] {
		if object, err = a.withSelector(object); err != nil {
			return nil, err
		}
	}
	stored, err := a.client.Apply(object)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(stored, &head); err != nil {
		return nil, err
	}
	a.applied[timeline.ObjectRef{APIVersion: head.APIVersion, Kind: head.Kind, Namespace: head.Namespace, Name: head.Name}] = true
	return stored, a.awaitHeard(stored)
}

func (a scenarioAPI) Delete(apiVersion, kind, namespace, name string) error {
	if err := a.recorder.watch(a.client, apiVersion, kind); err != nil {
		return err
	}
	if err := a.client.Delete(apiVersion, kind, namespace, name); err != nil {
		return err
	}
	return a.recorder.await(func() error {
		for _, v := range a.recorder.versions(func(ref timeline.ObjectRef) bool {
			return ref.Kind == kind && ref.Name == name && (ref.Namespace == "" || ref.Namespace == cmp.Or(namespace, timeline.Namespace))
		}) {
			if v.DeletionTimestamp == nil {
				return pending("has the %s %s", kind, name)
			}
		}
		return nil
	})
}

// define applies the definition of a custom resource, whose objects the history then has.
func (a scenarioAPI) define(object []byte) (json.RawMessage, error) {
	var definition struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name    string
				Storage bool
			}
		}
	}
	if err := json.Unmarshal(object, &definition); err != nil {
		return nil, err
	}
	stored, err := a.client.Apply(object)
	for _, v := range definition.Spec.Versions {
		if v.Storage && err == nil {
			a.defined[definition.Spec.Names.Kind] = true
			err = a.recorder.watch(a.client, definition.Spec.Group+"/"+v.Name, definition.Spec.Names.Kind)
		}
	}
	return stored, err
}

func (w *world) withSelector(object []byte) ([]byte, error) {
	var service corev1.Service
	if err := json.Unmarshal(object, &service); err != nil {
		return nil, err
	}
	service.Spec.Selector = map[string]string{selectorLabel(service.Name): "true"}
	for i, port := range service.Spec.Ports {
		service.Spec.Ports[i].TargetPort = intstr.FromString(w.selection.names[servicePort{service.Name, port.Name, timeline.Protocol(port.Protocol)}])
	}
	return json.Marshal(service)
}

// awaitHeard waits until the recorder has this version of an object, or a later one.
func (w *world) awaitHeard(stored json.RawMessage) error {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(stored, &head); err != nil {
		return err
	}
	number := func(version string) uint64 {
		n, _ := strconv.ParseUint(version, 10, 64) // kube-apiserver's are numbers
		return n
	}
	ref := timeline.ObjectRef{APIVersion: head.APIVersion, Kind: head.Kind, Namespace: head.Namespace, Name: head.Name}
	return w.recorder.await(func() error {
		for _, v := range w.recorder.versions(func(other timeline.ObjectRef) bool { return other == ref }) {
			if number(v.ResourceVersion) >= number(head.ResourceVersion) {
				return nil
			}
		}
		return pending("has not heard of the %s %s", head.Kind, head.Name)
	})
}

// write sends a body to a path of an object that is watched, and waits until the recorder has the result.
func (w *world) write(method, path string, body any) error {
	var stored json.RawMessage
	if err := w.client.Call(method, path, body, &stored); err != nil {
		return err
	}
	return w.awaitHeard(stored)
}

// apply writes an object of the tier's own.
func (w *world) apply(object any) error {
	body, err := json.Marshal(object)
	if err == nil {
		_, err = w.client.Apply(body)
	}
	return err
}

func podPath(namespace, name string) string {
	return fmt.Sprintf("/api/v1/namespaces/%s/pods/%s", namespace, name)
}

func nodePath(name string) string { return "/api/v1/nodes/" + name }

// deletePod deletes a pod, if it is there. With no grace, it goes from the API at once.
func (w *world) deletePod(namespace, name string, grace *int64) error {
	return unlessMissing(w.client.Call(http.MethodDelete, podPath(namespace, name), metav1.DeleteOptions{GracePeriodSeconds: grace}, nil))
}

func unlessMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
