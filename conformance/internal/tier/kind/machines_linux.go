package kind

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/internal/live"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/network"
)

// networkConfig is where a node's container runtime finds the tier's network plugin.
const networkConfig = "/etc/cni/net.d/10-throughline.conflist"

// nodeScript takes a node to the state in which it first saw it.
//
//go:embed node.sh
var nodeScript string

// machines is the cluster's nodes, and the network between them.
type machines struct {
	api       *api
	site      *cluster.Site
	network   *live.Network
	extension *network.Extension
	// ownNetwork means that the pods' network is the tier's, and not the target's.
	ownNetwork bool
	all        []*machine
}

func (ms *machines) controlPlane() *machine { return ms.all[0] }

// named returns the machine of one of the timeline's nodes, or nil.
func (ms *machines) named(node string) *machine {
	for _, m := range ms.all {
		if node != "" && ms.api.names[m.name] == node {
			return m
		}
	}
	return nil
}

// onEach works on all the machines at once.
func (ms *machines) onEach(work func(*machine) error) error {
	errs := make([]error, len(ms.all))
	var group sync.WaitGroup
	for i, m := range ms.all {
		group.Go(func() {
			if err := work(m); err != nil {
				errs[i] = fmt.Errorf("the node %s: %w", m.name, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// find finds the cluster's nodes.
func (ms *machines) find() error {
	for _, name := range ms.site.Nodes {
		ms.all = append(ms.all, &machine{machines: ms, name: name})
	}
	return ms.onEach(func(m *machine) (err error) {
		m.process, err = ms.site.Node(m.name)
		return err
	})
}

// prepare makes each node as good as new, with the images, and takes it into the network.
func (ms *machines) prepare(archives []archive) error {
	err := ms.onEach(func(m *machine) error {
		err := ms.api.await(func() error {
			m.registered = m.object()
			if m.registered == nil || len(m.registered.Spec.PodCIDRs) < 2 || len(addressesOf(m.registered)) < 2 {
				return pending("has no Node with addresses and pod ranges in both families")
			}
			return nil
		})
		if err != nil {
			return err
		}
		return errors.Join(m.wipe(), m.configureNetwork(), loadImages(m, archives))
	})
	if err != nil {
		return err
	}
	for _, m := range ms.all {
		ns, err := ms.extension.AddNode(m.process.Namespace("net"), addressesOf(m.registered), m.podRanges())
		if err != nil {
			return err
		}
		m.Host = ms.hostOn(ns)
	}
	return nil
}

func (ms *machines) hostOn(ns *network.Host) *live.Host {
	return ms.network.Host(ns, func(f func() error) error { return ms.network.In(ns, f) })
}

func addressesOf(node *corev1.Node) (addrs []netip.Addr) {
	for _, address := range node.Status.Addresses {
		if addr, err := netip.ParseAddr(address.Address); err == nil && address.Type == corev1.NodeInternalIP {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// podRanges is empty if the pods' network is the target's.
func (m *machine) podRanges() (ranges []netip.Prefix) {
	for _, text := range m.registered.Spec.PodCIDRs[:m.machines.network.Families] {
		if prefix, err := netip.ParsePrefix(text); err == nil && m.machines.ownNetwork {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// configureNetwork gives each pod a veth pair and a route. It has no port mapper, since host ports are the target's work.
func (m *machine) configureNetwork() error {
	if !m.machines.ownNetwork {
		return nil
	}
	var ranges, routes []any
	for _, prefix := range m.podRanges() {
		everything, _ := prefix.Addr().Prefix(0) // zero bits fit any address
		ranges, routes = append(ranges, []fields{{"subnet": prefix}}), append(routes, fields{"dst": everything})
	}
	config, err := json.Marshal(fields{"cniVersion": "0.4.0", "name": "throughline", "plugins": []fields{{
		"type": "ptp", "ipam": fields{"type": "host-local", "dataDir": "/run/cni-addresses", "ranges": ranges, "routes": routes},
	}}})
	old, _ := os.ReadFile(m.process.Path(networkConfig)) // there may be none
	if err != nil || slices.Equal(old, config) {
		return err
	}
	// containerd looks again when a file in that folder is renamed, but not when one only appears.
	draft := m.process.Path(networkConfig + ".draft")
	return errors.Join(os.MkdirAll(m.process.Path("/etc/cni/net.d"), 0o755), os.WriteFile(draft, config, 0o644), os.Rename(draft, m.process.Path(networkConfig)))
}
