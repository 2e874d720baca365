package kind

import (
	"errors"
	"os"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// clear takes the scenario and the target out of the cluster. The next job wipes the nodes.
func (s *substrate) clear() error {
	// Pods go first, since the target may be their network.
	for _, stage := range []func() error{
		func() error { return s.machines.onEach((*machine).revive) },
		func() error {
			return s.pods.clear(func(pod *corev1.Pod) bool { return s.pods.byName[pod.Name] != nil }, nil)
		},
		s.pods.awaitLinksGone,
		func() error { return s.pods.clear(s.webhook.gates, s.uninstall) },
		s.scenario.clear,
		func() error { return s.api.delete(webhookRef, metav1.DeleteOptions{}) },
	} {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func (s *substrate) uninstall() error {
	err := s.set.uninstall()
	for _, l := range s.webhook.gated {
		err = errors.Join(err, s.api.delete(l.ref(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	}
	return errors.Join(err, s.machines.onEach(func(m *machine) error { return os.RemoveAll(m.process.Path(filesDir)) }))
}

// clear deletes and kills the pods that the filter accepts, once nothing makes more of them.
func (ps *pods) clear(accept func(*corev1.Pod) bool, stopMaking func() error) error {
	var containers []container
	for _, p := range ps.byName {
		containers = append(containers, p.containers...)
	}
	left := func() []*corev1.Pod {
		pods := slices.DeleteFunc(all[corev1.Pod](ps.api.cache, "Pod"), func(pod *corev1.Pod) bool { return !accept(pod) })
		for _, pod := range pods {
			containers = append(containers, containersOf(pod)...)
		}
		return pods
	}
	left()
	if stopMaking != nil {
		if err := stopMaking(); err != nil {
			return err
		}
	}
	return ps.api.await(func() error {
		pods := left()
		for _, pod := range pods {
			if err := ps.api.delete(podRef(pod.Namespace, pod.Name), withGrace(0)); err != nil {
				return err
			}
		}
		if len(pods) > 0 {
			return pending("has the pod %s", pods[0].Name)
		}
		// A kubelet that has begun to wait out a pod's grace does not cut it short.
		processes := processesOf(containers...)
		signal(processes, syscall.SIGKILL)
		if len(processes) > 0 {
			return pending("has %d processes of deleted pods", len(processes))
		}
		return nil
	})
}

// awaitLinksGone waits until the kubelets have torn the pods down, and so are free to admit their host ports again.
func (ps *pods) awaitLinksGone() error {
	return ps.api.await(func() error {
		for name, p := range ps.byName {
			if p.hasLink() && !p.deleted && p.Namespace.Linked() {
				return pending("has the network of the pod %s", name)
			}
		}
		return nil
	})
}
