package simulated

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
)

// host is a node, a pod or an outside host.
type host struct {
	history.Host
	net  *wire.Host
	gone bool
	// For pods.
	spec    timeline.Pod
	backend *traffic.Backend
	deleted bool
}

func (w *world) addHost(record history.Host, net *wire.Host) *host {
	h := &host{Host: record, net: net}
	w.hosts[h.Name], w.recorded.Hosts = h, append(w.recorded.Hosts, record)
	w.book.AddHost(record)
	return h
}

func (w *world) newOutsider() *wire.Host {
	w.outsiders++
	return w.network.AddOutside(network.NthOutside(w.outsiders)[:w.families])
}

func within(r network.Range, addr netip.Addr) bool { return r[0].Contains(addr) || r[1].Contains(addr) }

// addOutside adds a host that reaches the addresses which a cluster publishes by way of a node or, without one, of the cloud.
func (w *world) addOutside(name, via string) *host {
	net := w.newOutsider()
	net.Router = func(to netip.Addr, frame []byte) *wire.Host {
		switch {
		case via == "" && within(network.LoadBalancers, to):
			return w.cloud.balance(frame)
		case via != "" && (within(network.LoadBalancers, to) || within(network.ExternalIPs, to)):
			return w.nodes[via].net
		}
		return nil
	}
	return w.addHost(history.Host{Name: name, Kind: history.Outside, Node: via, Addrs: net.Addrs}, net)
}

func (w *world) addPod(spec timeline.Pod) error {
	n := w.nodes[spec.Node]
	net, addrs := n.net, n.Addrs
	if !spec.HostNetwork {
		if spec.AddressOf != "" {
			addrs = w.hosts[spec.AddressOf].Addrs
		} else {
			n.podCount++
			addrs = n.podRange.Nth(n.podCount + 1)[:w.families]
		}
		net = n.net.AddPod(addrs)
	}
	pod := w.addHost(history.Host{Name: spec.Name, Kind: history.Pod, Node: spec.Node, Addrs: addrs}, net)
	backend, err := w.probes.Serve(frames.Host{Host: net}, spec.Name, addrs, w.listeners.Of(spec))
	if err != nil {
		return err
	}
	pod.spec, pod.backend = spec, backend
	n.pods = append(n.pods, pod)
	n.devicesChanged()
	return w.writer.Apply(w.book.Pod(spec))
}

func (w *world) deletePod(pod *host) error {
	if pod.deleted {
		return nil
	}
	pod.deleted = true
	return w.api.Delete("v1", "Pod", pod.spec.In(), pod.Name)
}

func (w *world) killPod(pod *host) error {
	pod.backend.Close()
	n := w.nodes[pod.Node]
	n.pods = slices.DeleteFunc(n.pods, func(other *host) bool { return other == pod })
	if pod.gone = true; !pod.spec.HostNetwork {
		pod.net.Remove()
		n.devicesChanged()
	}
	return w.deletePod(pod)
}

// removeNode cuts the node off first, so that its pods vanish without a word.
func (w *world) removeNode(n *node) (err error) {
	n.net.Cut = true
	for _, pod := range slices.Clone(n.pods) {
		err = errors.Join(err, w.killPod(pod))
	}
	n.gone = true
	n.net.Remove()
	return errors.Join(err, w.api.Delete("v1", "Node", "", n.Name))
}
