package kernel

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// Node is what the programs must know of the machine.
type Node struct {
	Devices []Device
	// Addresses are all the node's own. Node ports answer on each.
	Addresses []netip.Addr
	// Masquerade has the address for source NAT of each family that the node has.
	Masquerade []netip.Addr
	// PodRanges are those of all Nodes, or nil while they are not known. They count only without Config.ClusterCIDRs.
	PodRanges []netip.Prefix
}

// Device is a network device.
type Device struct {
	Index int
	Name  string
	// Uplink means that it leads to other nodes and the world, not to the node's pods.
	Uplink bool
	// Bare means that its packets have no Ethernet header, as a tunnel's.
	Bare bool
	// Stacked means that its packets also pass another of the node's devices, which has the programs.
	Stacked bool
}

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// SetNode follows a change of devices or addresses. After an error, it can be called again.
func (d *Datapath) SetNode(node Node) error {
	own := map[bpfAddress]bool{}
	var err error
	for _, addr := range node.Addresses {
		own[encodeAddr(addr)] = true
		if failed := d.gate.put(d.maps.Addresses, encodeAddr(addr), uint8(1)); failed != nil {
			err = fmt.Errorf("list the node's address %s: %w", addr, failed)
		}
	}
	d.settings.Masquerade = [2]bpfAddress{}
	for _, addr := range node.Masquerade {
		d.settings.Masquerade[encodeBool(addr.Is6())] = encodeAddr(addr)
	}
	err = errors.Join(err, d.setPodRanges(node.PodRanges))
	// A flow to an address that is no longer the node's must notice.
	d.settings.Epoch++
	for _, old := range d.node.Devices {
		if !slices.Contains(node.Devices, old) {
			delete(d.hooked, old.Index)
			delete(d.listed, old.Index)
		}
	}
	d.node = node
	return errors.Join(err, removeIf[bpfAddress, uint8](d.gate, d.maps.Addresses, func(a bpfAddress) bool { return !own[a] }),
		d.storeSettings(), d.hookDevices())
}

// setPodRanges adds before it removes.
func (d *Datapath) setPodRanges(ranges []netip.Prefix) error {
	if ranges == nil || len(d.config.ClusterCIDRs) > 0 {
		return nil
	}
	cluster, wanted := d.sets[clusterRanges], plan.Only(ranges...).Ranges
	added, removed := &set{id: clusterRanges, ranges: without(wanted, cluster.ranges)}, &set{id: clusterRanges, ranges: without(cluster.ranges, wanted)}
	if err := errors.Join(added.store(d.gate, &d.maps), removed.erase(d.gate, &d.maps)); err != nil {
		return fmt.Errorf("store the pods' ranges: %w", err)
	}
	cluster.ranges = wanted
	return nil
}

// without takes sorted lists.
func without(all, some []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(all), func(p netip.Prefix) bool {
		_, found := slices.BinarySearchFunc(some, p, netip.Prefix.Compare)
		return found
	})
}
