package netns

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

func (w *world) addPod(spec timeline.Pod) (err error) {
	n := w.nodes[spec.Node]
	ns := n.net
	if spec.HostNetwork {
		n.probed = true
	} else {
		options := network.PodOptions{MTU: spec.MTU}
		if spec.AddressOf != "" {
			options.AddressOf = w.hosts[spec.AddressOf].net
		}
		if ns, err = w.network.AddPod(n.net, options); err != nil {
			return fmt.Errorf("pod %s: %w", spec.Name, err)
		}
		if err := os.Symlink(ns.Path(), n.namespaceOf(spec.Name)); err != nil {
			return err
		}
	}
	pod := w.addHost(history.Host{Name: spec.Name, Kind: history.Pod, Node: spec.Node}, ns, n.machine.Sockets)
	if pod.spec = spec; spec.HostNetwork {
		pod.sockets = n.sockets
	}
	if pod.backend, err = w.probes.Engine.Serve(pod.sockets, spec.Name, pod.Addrs, w.listeners.Of(spec)); err != nil {
		return err
	}
	if err := w.apply(w.book.Pod(spec)); err != nil {
		return err
	}
	n.unattached = append(n.unattached, pod)
	return w.attachPods(n)
}

func (w *world) labelPod(labels timeline.PodLabels) error {
	pod := w.hosts[labels.Pod]
	pod.spec.Labels = labels.Labels
	return w.apply(w.book.Pod(pod.spec))
}

// namespaceOf is where the target finds a pod's network namespace, as it would under a container runtime.
func (n *node) namespaceOf(pod string) string { return filepath.Join(n.variables["NETNS_DIR"], pod) }

func (w *world) deletePod(pod *host) error {
	if pod.deleted {
		return nil
	}
	pod.deleted = true
	return w.api.Delete("v1", "Pod", pod.spec.In(), pod.Name)
}

func (w *world) killPod(pod *host) error {
	pod.backend.Close()
	err := errors.Join(w.noteDrops(pod), w.deletePod(pod))
	if pod.gone = true; pod.spec.HostNetwork {
		return err
	}
	pod.sockets.Close()
	return errors.Join(err, os.Remove(w.nodes[pod.Node].namespaceOf(pod.Name)), w.network.Remove(pod.net))
}

// removeNode cuts the node off first, so that its pods vanish without a word.
func (w *world) removeNode(n *node) error {
	err := errors.Join(w.network.Partition(n.net, true), w.noteDrops(n.host))
	for _, name := range slices.Sorted(maps.Keys(w.hosts)) {
		if h := w.hosts[name]; h.Kind == history.Pod && h.Node == n.Name && !h.gone {
			err = errors.Join(err, w.killPod(h))
		}
	}
	n.gone = true
	n.sockets.Close()
	return errors.Join(err, w.network.Remove(n.net), w.api.Delete("v1", "Node", "", n.Name))
}
