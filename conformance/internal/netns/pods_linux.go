package netns

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

// mentionedPorts returns every port number in the timeline under every protocol, so that misdelivery finds a listener.
func mentionedPorts(t *timeline.Timeline) []timeline.Port {
	var mentioned []timeline.Port
	for a := range t.Actions() {
		var applied struct{ Ports []timeline.Port }
		switch {
		case a.PutService != nil:
			mentioned = append(mentioned, a.PutService.Ports...)
		case a.PutSlice != nil:
			mentioned = append(mentioned, a.PutSlice.Ports...)
		case a.AddPod != nil:
			for _, p := range a.AddPod.HostPorts {
				mentioned = append(mentioned, timeline.Port{Port: p.Port}, timeline.Port{Port: p.TargetPort})
			}
		case a.Apply != nil && json.Unmarshal(a.Apply, &applied) == nil:
			mentioned = append(mentioned, applied.Ports...)
		}
	}
	return underEveryProtocol(t, mentioned)
}

// listedPorts returns the ports of the slices that list the pod. A pod on the host's network has no others to itself.
func listedPorts(t *timeline.Timeline, pod string) []timeline.Port {
	var listed []timeline.Port
	for a := range t.Actions() {
		if a.PutSlice != nil && slices.ContainsFunc(a.PutSlice.Endpoints, func(e timeline.Endpoint) bool { return e.Pod == pod }) {
			listed = append(listed, a.PutSlice.Ports...)
		}
	}
	return distinct(listed)
}

func underEveryProtocol(t *timeline.Timeline, ports []timeline.Port) []timeline.Port {
	protocols := []timeline.Protocol{timeline.TCP, timeline.UDP}
	if slices.Contains(t.Needs(), timeline.FeatureSCTP) {
		protocols = append(protocols, timeline.SCTP)
	}
	var all []timeline.Port
	for _, p := range distinct(ports) {
		for _, protocol := range protocols {
			all = append(all, timeline.Port{Protocol: protocol, Port: p.Port})
		}
	}
	return distinct(all)
}

func distinct(ports []timeline.Port) []timeline.Port {
	compare := func(a, b timeline.Port) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol))
	}
	ports = slices.DeleteFunc(slices.SortedFunc(slices.Values(ports), compare), func(p timeline.Port) bool { return p.Port == 0 })
	return slices.CompactFunc(ports, func(a, b timeline.Port) bool { return compare(a, b) == 0 })
}

func (w *world) addPod(spec timeline.Pod) (err error) {
	n, ports := w.nodes[spec.Node], w.ports
	if strings.HasPrefix(spec.Name, timeline.ReservedPrefix) {
		ports = runner.CanaryPorts()
	}
	ns := n.net
	if spec.HostNetwork {
		n.probed = true
		ports = slices.DeleteFunc(listedPorts(&w.job.Timeline, spec.Name), func(p timeline.Port) bool {
			return !slices.Contains(w.ports, timeline.Port{Protocol: p.Protocol, Port: p.Port})
		})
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
	if pod.backend, err = w.probes.Listen(pod.sockets, spec.Name, pod.Addrs, ports); err != nil {
		return err
	}
	if err := w.apply(w.book.Pod(spec)); err != nil {
		return err
	}
	n.unattached = append(n.unattached, pod)
	return w.attachPods(n)
}

// namespaceOf is where the target finds a pod's network namespace, as it would under a container runtime.
func (n *node) namespaceOf(pod string) string { return filepath.Join(n.variables["NETNS_DIR"], pod) }

func (w *world) deletePod(pod *host) error {
	if pod.deleted {
		return nil
	}
	pod.deleted = true
	return w.api.Delete("v1", "Pod", timeline.Namespace, pod.Name)
}

func (w *world) killPod(pod *host) error {
	pod.backend.Close()
	err := errors.Join(w.noteDrops(pod), w.deletePod(pod))
	if pod.gone = true; pod.spec.HostNetwork {
		return err
	}
	w.probes.Release(pod.sockets)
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
	return errors.Join(err, w.network.Remove(n.net), w.api.Delete("v1", "Node", "", n.Name))
}
