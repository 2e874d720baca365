package kind

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/realapi"
)

// fields is a part of an object, such as a merge patch.
type fields = map[string]any

// api is the cluster's API server, with a cache of what is watched. A write of a watched kind lasts until the cache has its result.
type api struct {
	*cache
	objects *realapi.Objects
	watched map[[2]string]bool
}

// watch starts to follow a kind, unless it does.
func (a *api) watch(apiVersion, kind string) error {
	key := [2]string{apiVersion, kind}
	if a.watched[key] {
		return nil
	}
	a.watched[key] = true
	return a.objects.Watch(context.Background(), apiVersion, kind, a.take, a.fail)
}

func toUnstructured(object any) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	converted := &unstructured.Unstructured{}
	return converted, converted.UnmarshalJSON(body)
}

// request is given the objects of a kind in a namespace, and returns the one that it has written or read, if any.
type request func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)

func (a *api) do(ref timeline.ObjectRef, send request) (*unstructured.Unstructured, error) {
	objects, err := a.objects.Of(ref.APIVersion, ref.Kind, ref.Namespace)
	if err != nil {
		return nil, err
	}
	ctx, cancel := awake.WithTimeout(context.Background(), patience)
	defer cancel()
	return send(ctx, objects)
}

func (a *api) write(ref timeline.ObjectRef, send request) (*unstructured.Unstructured, error) {
	stored, err := a.do(ref, send)
	if err != nil || !a.watched[[2]string{ref.APIVersion, ref.Kind}] {
		return stored, err
	}
	number := func(o *unstructured.Unstructured) uint64 {
		n, _ := strconv.ParseUint(o.GetResourceVersion(), 10, 64) // kube-apiserver's are numbers
		return n
	}
	return stored, a.await(func() error {
		for _, v := range a.versions(func(other timeline.ObjectRef) bool { return other == refOf(stored) }) {
			if number(v.Unstructured) >= number(stored) {
				return nil
			}
		}
		return pending("has not seen the %s %s", ref.Kind, stored.GetName())
	})
}

func (a *api) applyObject(wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return a.write(refOf(wanted), func(ctx context.Context, _ dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return a.objects.Apply(ctx, wanted)
	})
}

// apply creates or replaces any value that marshals to an object.
func (a *api) apply(object any) error {
	wanted, err := toUnstructured(object)
	if err == nil {
		_, err = a.applyObject(wanted)
	}
	return err
}

func (a *api) create(object any) error {
	wanted, err := toUnstructured(object)
	if err != nil {
		return err
	}
	_, err = a.write(refOf(wanted), func(ctx context.Context, objects dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return objects.Create(ctx, wanted, metav1.CreateOptions{})
	})
	return err
}

func (a *api) patch(ref timeline.ObjectRef, patch fields, subresources ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = a.write(ref, func(ctx context.Context, objects dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return objects.Patch(ctx, ref.Name, types.MergePatchType, body, metav1.PatchOptions{}, subresources...)
	})
	return err
}

// delete deletes an object, if it is there.
func (a *api) delete(ref timeline.ObjectRef, options metav1.DeleteOptions) error {
	_, err := a.do(ref, func(ctx context.Context, objects dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return nil, objects.Delete(ctx, ref.Name, options)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// remove deletes an object of a watched kind, and waits until it is gone or terminating.
func (a *api) remove(ref timeline.ObjectRef, options metav1.DeleteOptions) error {
	if err := a.delete(ref, options); err != nil {
		return err
	}
	atOnce := options.GracePeriodSeconds != nil
	return a.await(func() error {
		for _, v := range a.versions(func(other timeline.ObjectRef) bool {
			return other.Kind == ref.Kind && other.Name == ref.Name && (other.Namespace == "" || other.Namespace == cmp.Or(ref.Namespace, timeline.Namespace))
		}) {
			if atOnce || v.GetDeletionTimestamp() == nil {
				return pending("has the %s %s", ref.Kind, ref.Name)
			}
		}
		return nil
	})
}

// withGrace makes the options for a deletion. With no grace, a pod goes from the API at once.
func withGrace(seconds int64) metav1.DeleteOptions { return *metav1.NewDeleteOptions(seconds) }

func podRef(namespace, name string) timeline.ObjectRef {
	return timeline.ObjectRef{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name}
}

// awaitRunning waits until a container of the pod has been started, and returns the pod as it then is.
func (a *api) awaitRunning(namespace, name string) (pod *corev1.Pod, err error) {
	err = a.await(func() error {
		pod = one[corev1.Pod](a.cache, "Pod", namespace, name)
		if pod == nil {
			return fmt.Errorf("the pod %s is gone", name)
		}
		if len(containersOf(pod)) > 0 && len(pod.Status.PodIPs) > 0 {
			return nil
		}
		cause := pod.Status.Message
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			switch waiting := status.State.Waiting; {
			case waiting == nil:
			case strings.Contains(waiting.Reason, "Image"):
				return fmt.Errorf("the container %s of %s has no image: %s", status.Name, name, waiting.Message)
			default: // the kubelet will try again
				cause = cmp.Or(cause, waiting.Message)
			}
		}
		for _, condition := range pod.Status.Conditions {
			cause = cmp.Or(cause, condition.Message)
		}
		if pod.Status.Phase == corev1.PodFailed {
			return fmt.Errorf("the pod %s has failed: %s", name, cause)
		}
		return pending("waits for the pod %s to run: %s", name, cause)
	})
	return pod, err
}

func podAddresses(pod *corev1.Pod) (addrs []netip.Addr) {
	for _, ip := range pod.Status.PodIPs {
		if addr, err := netip.ParseAddr(ip.IP); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
