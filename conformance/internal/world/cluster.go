package world

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/internal/objects"
)

// API is a Kubernetes API with no kubelet and no controller behind it.
type API interface {
	objects.API
	Unserved() []string
}

// Bare makes a Cluster of such an API. Its Nodes, Pods and EndpointSlices are whatever the world writes.
func Bare(api API) Cluster { return bare{api} }

type bare struct{ API }

func (b bare) PutNode(node *corev1.Node) error        { return b.put(node) }
func (b bare) PutPod(pod *corev1.Pod) error           { return b.put(pod) }
func (bare) SliceController() objects.SliceController { return nil }

func (b bare) put(object any) error {
	body, err := json.Marshal(object)
	if err == nil {
		_, err = b.Apply(body)
	}
	return err
}
