package kind

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// clear takes the scenario and the target out of the cluster. The next job wipes the nodes.
func (w *world) clear() error {
	// Pods go first, since the target may be their network.
	for _, stage := range []func() error{
		func() error { return w.onEach(w.revive) },
		func() error { return w.clearPods(func(pod *corev1.Pod) bool { return w.pods[pod.Name] != nil }, nil) },
		w.awaitLinksGone,
		func() error { return w.clearPods(w.paced, w.uninstall) },
		w.clearObjects,
		func() error {
			return w.client.Delete("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "", pacerName)
		},
	} {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) paced(pod *corev1.Pod) bool {
	return slices.ContainsFunc(w.pacer.paced, func(l workload) bool { return l.owns(pod) })
}

// revive undoes what the scenario did to a node. The next job waits until it is ready.
func (w *world) revive(m *machine) (err error) {
	if m.stopped {
		_, err = w.site.Node(m.name)
		return err
	}
	if m.cut {
		err = w.partition(m, false)
	}
	if err == nil && w.job.Timeline.Cloud != nil {
		err = w.register(m)
	}
	if err != nil {
		return err
	}
	return m.setKubelet(true)
}

// clearPods deletes and kills the pods that the filter accepts, once nothing makes more of them.
func (w *world) clearPods(accept func(*corev1.Pod) bool, stopMaking func() error) error {
	var containers []container
	for _, p := range w.pods {
		containers = append(containers, p.containers...)
	}
	left := func() []*corev1.Pod {
		pods := slices.DeleteFunc(all[corev1.Pod](w.recorder, "Pod"), func(pod *corev1.Pod) bool { return !accept(pod) })
		for _, pod := range pods {
			containers = append(containers, containersOf(pod)...)
		}
		return pods
	}
	if left(); stopMaking != nil {
		if err := stopMaking(); err != nil {
			return err
		}
	}
	return w.recorder.await(func() error {
		pods := left()
		for _, pod := range pods {
			if err := w.deletePod(pod.Namespace, pod.Name, new(int64(0))); err != nil {
				return err
			}
		}
		if len(pods) > 0 {
			return pending("has the pod %s", pods[0].Name)
		}
		// A kubelet that has begun to wait out a pod's grace does not cut it short.
		processes := processesOf(containers...)
		if signal(processes, syscall.SIGKILL); len(processes) > 0 {
			return pending("has %d processes of deleted pods", len(processes))
		}
		return nil
	})
}

// awaitLinksGone waits until the kubelets have torn the pods down, and so are free to admit their host ports again.
func (w *world) awaitLinksGone() error {
	return w.recorder.await(func() error {
		for name, p := range w.pods {
			if p.host != nil && !p.gone && !p.erased && !p.spec.HostNetwork && p.net.Linked() {
				return pending("has the network of the pod %s", name)
			}
		}
		return nil
	})
}

func (w *world) uninstall() (err error) {
	if b := w.job.Builds[cmp.Or(w.target.present, timeline.From)]; b.Installation != nil && w.target.present != "" {
		err = w.command("uninstall", b, b.Installation.Uninstall)
	}
	for _, l := range w.pacer.paced {
		err = errors.Join(err, unlessMissing(w.client.Call(http.MethodDelete, l.path(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}, nil)))
	}
	return errors.Join(err, w.onEach(func(m *machine) error { return os.RemoveAll(m.process.Path(filesDir)) }))
}

// clearObjects deletes the scenario's objects, and what controllers made of them. Namespaces stay, empty.
func (w *world) clearObjects() error {
	return w.recorder.await(func() error {
		left := w.recorder.versions(func(ref timeline.ObjectRef) bool {
			return w.recorder.ofScenario(ref) && (w.applied[ref] || ref.Kind == "Service" || ref.Kind == "EndpointSlice" || w.defined[ref.Kind]) && ref.Kind != "Namespace"
		})
		for _, v := range left {
			if err := unlessMissing(w.client.Delete(v.APIVersion, v.Kind, v.Namespace, v.Name)); err != nil {
				return err
			}
		}
		if len(left) > 0 {
			return pending("has the %s %s", left[0].Kind, left[0].Name)
		}
		return nil
	})
}
