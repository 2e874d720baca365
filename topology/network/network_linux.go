package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/sandbox"
)

// Network is a bridge with its hosts. It is not safe for concurrent use.
type Network struct {
	// Families is 1 for IPv4 alone, or 2 with IPv6.
	Families int

	thread *sandbox.Thread
	// core holds the bridge and has no address. Default routes lead there, to be dropped.
	core    *Host
	bridge  *netlink.Bridge
	segment []*Host

	nodes, outsiders, links int
}

// New makes an empty network, in a namespace of its own.
func New(ipv6 bool) (*Network, error) {
	n := &Network{Families: 1}
	if ipv6 {
		n.Families = 2
	}
	var err error
	n.thread, err = sandbox.NewThread(func() (err error) {
		if n.core, err = newHost(false, false); err != nil {
			return err
		}
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.HardwareAddr = "bridge", net.HardwareAddr{2, 0, 0, 2, 0, 0}
		n.bridge = &netlink.Bridge{LinkAttrs: attrs, MulticastSnooping: new(false)}
		if err := n.core.netlink.LinkAdd(n.bridge); err != nil {
			return fmt.Errorf("add a bridge: %w; the kernel needs CONFIG_BRIDGE", err)
		}
		return n.core.netlink.LinkSetUp(n.bridge)
	})
	return n, err
}

func newHost(forwards, ipv6 bool) (*Host, error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, os.NewSyscallError("unshare", err)
	}
	return adopt(forwards, ipv6)
}

// Addrs returns a range's nth address in each of the network's families.
func (n *Network) Addrs(r Range, number int) []netip.Addr {
	return []netip.Addr{r.Addr(0, number), r.Addr(1, number)}[:n.Families]
}

// In runs f inside a host.
func (n *Network) In(h *Host, f func() error) error {
	return n.thread.Do(func() error {
		if err := h.Enter(); err != nil {
			return err
		}
		return f()
	})
}

// AddNode adds a host that forwards, and routes its range of pod addresses.
func (n *Network) AddNode() (*Host, error) {
	if n.nodes++; n.nodes > maxHosts {
		return nil, fmt.Errorf("the address plan has room for %d nodes", maxHosts)
	}
	return n.addToSegment(true, func(h *Host) {
		pods := podsOf(n.nodes)
		h.number, h.Addrs, h.Secondary = n.nodes, n.Addrs(nodes, n.nodes), n.Addrs(secondaries, n.nodes)
		h.PodRanges = pods[:n.Families]
	})
}

// AddOutside adds a host beyond the cluster. It reaches load balancer addresses
// and external IPs by way of via, unless that is nil.
func (n *Network) AddOutside(via *Host) (*Host, error) {
	if n.outsiders++; n.outsiders > maxHosts {
		return nil, fmt.Errorf("the address plan has room for %d outside hosts", maxHosts)
	}
	h, err := n.addToSegment(false, func(h *Host) { h.Addrs = n.Addrs(outsiders, n.outsiders) })
	if err != nil || via == nil {
		return h, err
	}
	h.NextHop = via.MAC
	for family, addr := range via.Addrs {
		err = errors.Join(err, h.Route(LoadBalancers[family], addr), h.Route(ExternalIPs[family], addr))
	}
	return h, err
}

func (n *Network) addToSegment(forwards bool, address func(*Host)) (*Host, error) {
	var h *Host
	err := n.thread.Do(func() (err error) {
		if h, err = newHost(forwards, n.Families > 1); err != nil {
			return err
		}
		address(h)
		h.NextHop = n.bridge.HardwareAddr
		if err := n.connect(h, n.core, "port"); err != nil {
			return err
		}
		errs := []error{n.plug(h)}
		for family, addr := range h.Addrs {
			errs = append(errs, h.addAddress(netip.PrefixFrom(addr, Segment[family].Bits()), false),
				h.defaultRoute(gateways.Addr(family, 1), n.bridge.HardwareAddr))
		}
		for family, addr := range h.Secondary {
			errs = append(errs, h.addAddress(netip.PrefixFrom(addr, Segment[family].Bits()), true))
		}
		for _, other := range n.segment {
			errs = append(errs, h.meet(other), other.meet(h))
		}
		n.segment = append(n.segment, h)
		return errors.Join(errs...)
	})
	return h, err
}

// meet makes other a neighbour of h. Nodes also learn the way to each other's pods.
func (h *Host) meet(other *Host) (err error) {
	for _, addr := range slices.Concat(other.Addrs, other.Secondary) {
		err = errors.Join(err, h.addNeighbour(h.Index, addr, other.MAC))
	}
	for family := range min(len(h.PodRanges), len(other.PodRanges)) {
		err = errors.Join(err, h.Route(other.PodRanges[family], other.Addrs[family]))
	}
	return err
}

// RouteExternalIPs makes the network deliver what the node sends to an external IP to another node, as
// the owner of such an address must. What arrives for one and is not translated is dropped.
func (h *Host) RouteExternalIPs(to *Host) (err error) {
	for family, addr := range to.Addrs {
		rule := netlink.NewRule()
		rule.Priority, rule.IifName, rule.Dst, rule.Type = 1000, Device, ipNet(ExternalIPs[family]), unix.FR_ACT_BLACKHOLE
		err = errors.Join(err, h.Route(ExternalIPs[family], addr), h.netlink.RuleAdd(rule))
	}
	return err
}

// PodOptions are the ways in which a pod can differ.
type PodOptions struct {
	// AddressOf is a removed pod of the same node, whose addresses the new one takes.
	AddressOf *Host
	// MTU narrows the node's route to the pod, which the pod itself does not know.
	MTU int
}

// AddPod adds a pod to a node.
func (n *Network) AddPod(node *Host, options PodOptions) (*Host, error) {
	var number int
	if options.AddressOf != nil {
		number = options.AddressOf.number
	} else if node.pods++; node.pods <= maxHosts {
		number = node.pods + 1
	} else {
		return nil, fmt.Errorf("the address plan has room for %d pods on a node", maxHosts)
	}
	var h *Host
	err := n.thread.Do(func() (err error) {
		if h, err = newHost(false, n.Families > 1); err != nil {
			return err
		}
		h.node, h.number, h.Addrs = node, number, n.Addrs(podsOf(node.number), number)
		if err := n.connect(h, node, "pod"); err != nil {
			return err
		}
		peer := h.Peer.Attrs()
		h.NextHop = peer.HardwareAddr
		for family, addr := range h.Addrs {
			route := &netlink.Route{LinkIndex: peer.Index, Dst: ipNet(single(addr)), Scope: netlink.SCOPE_LINK, MTU: options.MTU, MTULock: options.MTU > 0}
			err = errors.Join(err, h.addAddress(single(addr), false), h.defaultRoute(node.Addrs[family], h.NextHop),
				node.addNeighbour(peer.Index, addr, h.MAC), node.netlink.RouteAdd(route))
		}
		return err
	})
	return h, err
}

// Remove destroys a host. A node's pods must go first.
func (n *Network) Remove(h *Host) error {
	n.segment = slices.DeleteFunc(n.segment, func(other *Host) bool { return other == h })
	upper := n.core
	if h.node != nil {
		upper = h.node
	}
	// A network plugin may have taken the link away, or never have made it.
	if h.Peer == nil || !h.Linked() {
		return h.close()
	}
	return errors.Join(upper.netlink.LinkDel(h.Peer), h.close())
}

// Partition cuts a node off from the bridge, or joins it again. Its own link stays up.
func (n *Network) Partition(node *Host, cut bool) error {
	if cut {
		return n.core.netlink.LinkSetNoMaster(node.Peer)
	}
	return n.plug(node)
}

// AddBarePod adds a pod that has no link. Once a network plugin has given it one, [Network.Adopt] completes it.
func (n *Network) AddBarePod(node *Host) (h *Host, err error) {
	// A plugin's links find their neighbours in the usual way, for which IPv6 needs link-local addresses.
	linkLocal := func() error {
		if n.Families == 1 {
			return nil
		}
		return os.WriteFile("/proc/sys/net/ipv6/conf/default/addr_gen_mode", []byte("0"), 0)
	}
	err = n.In(node, func() (err error) {
		if err := linkLocal(); err != nil {
			return err
		}
		if h, err = newHost(false, n.Families > 1); err != nil {
			return err
		}
		h.node = node
		return linkLocal()
	})
	return h, err
}

// Adopt takes in the veth pair and the addresses that a network plugin has given a bare pod.
func (n *Network) Adopt(h *Host, addrs []netip.Addr) error {
	own, err := h.netlink.LinkByName(Device)
	if err != nil {
		return fmt.Errorf("the pod's %s: %w", Device, err)
	}
	if h.Peer, err = h.node.netlink.LinkByIndex(own.Attrs().ParentIndex); err != nil {
		return fmt.Errorf("the other end of the pod's %s: %w", Device, err)
	}
	h.Index, h.MAC, h.Addrs, h.NextHop = own.Attrs().Index, own.Attrs().HardwareAddr, addrs, h.Peer.Attrs().HardwareAddr
	return n.thread.Do(func() error {
		return errors.Join(h.netlink.LinkSetUp(own), h.node.netlink.LinkSetUp(h.Peer), h.awaitCarrier(own), h.node.awaitCarrier(h.Peer))
	})
}
