package network

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Extension joins a network to a container engine's bridge, whose containers are on the Segment
// and become its nodes. The one link between the two bridges ends with the network.
type Extension struct {
	n *Network
	// bridge is the engine's, and outer the link's end on it. Both are in the caller's own namespace.
	bridge, outer netlink.Link
	inner         netlink.Link
	nodes         []*Host
}

// Extend returns an extension with no nodes.
func (n *Network) Extend() *Extension { return &Extension{n: n} }

// existing makes a Host of a namespace that has a Device with addresses.
func (n *Network) existing(path string, forwards bool) (h *Host, err error) {
	err = n.thread.Do(func() error {
		ns, err := netns.GetFromPath(path)
		if err != nil {
			return err
		}
		if err := errors.Join(netns.Set(ns), ns.Close()); err != nil {
			return err
		}
		if h, err = adopt(forwards, true); err != nil {
			return err
		}
		// Its links are older than those settings, and its neighbours are found in the usual way.
		for _, setting := range []string{"ipv4/conf/lo/rp_filter", "ipv4/conf/eth0/rp_filter", "ipv4/conf/eth0/send_redirects", "ipv4/conf/all/route_localnet", "ipv6/conf/default/addr_gen_mode"} {
			err = errors.Join(err, os.WriteFile("/proc/sys/net/"+setting, []byte("0"), 0))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	own, err := h.netlink.LinkByName(Device)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Device, err)
	}
	h.Index, h.MAC = own.Attrs().Index, own.Attrs().HardwareAddr
	h.Peer = &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: own.Attrs().ParentIndex}}
	return h, nil
}

// AddNode takes in a container, with its addresses and, if the network is to route them, its pods' ranges.
func (x *Extension) AddNode(namespace string, addrs []netip.Addr, podRanges []netip.Prefix) (*Host, error) {
	n := x.n
	h, err := n.existing(namespace, true)
	if err != nil {
		return nil, err
	}
	n.nodes++
	h.Addrs, h.Secondary, h.PodRanges = addrs[:n.Families], n.Addrs(secondaries, n.nodes), podRanges[:min(len(podRanges), n.Families)]
	h.NextHop = n.bridge.HardwareAddr
	if x.bridge == nil {
		if err := x.link(h); err != nil {
			return nil, fmt.Errorf("join the engine's bridge, which must be in this machine's own network namespace: %w", err)
		}
	}
	errs := []error{n.core.netlink.NeighSet(forwarding(x.inner, h.MAC))}
	for family, addr := range h.Secondary {
		if err := h.addAddress(netip.PrefixFrom(addr, Segment[family].Bits()), true); !errors.Is(err, unix.EEXIST) {
			errs = append(errs, err)
		}
		// What no proxy translates must be dropped, and not take the engine's way out.
		sink := gateways.Addr(family, 1)
		errs = append(errs, h.addNeighbour(h.Index, sink, h.NextHop))
		for _, r := range []Range{ClusterIPs, LoadBalancers, ExternalIPs} {
			errs = append(errs, h.Route(r[family], sink))
		}
	}
	for _, other := range n.segment {
		errs = append(errs, h.meet(other), other.meet(h))
	}
	n.segment, x.nodes = append(n.segment, h), append(x.nodes, h)
	return h, errors.Join(errs...)
}

func forwarding(port netlink.Link, mac net.HardwareAddr) *netlink.Neigh {
	return &netlink.Neigh{LinkIndex: port.Attrs().Index, Family: unix.AF_BRIDGE, State: netlink.NUD_NOARP, Flags: netlink.NTF_MASTER, HardwareAddr: mac}
}

func (x *Extension) link(node *Host) error {
	port, err := netlink.LinkByIndex(node.Peer.Attrs().Index)
	if err != nil {
		return err
	}
	if x.bridge, err = netlink.LinkByIndex(port.Attrs().MasterIndex); err != nil {
		return err
	}
	addrs, err := netlink.AddrList(x.bridge, netlink.FAMILY_V4)
	if !slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return ipNet(Segment[0]).Contains(a.IP) }) {
		return errors.Join(fmt.Errorf("%s is not on %s", x.bridge.Attrs().Name, Segment[0]), err)
	}
	// Left to itself, a bridge changes its address as ports come and go.
	if err := netlink.LinkSetHardwareAddr(x.bridge, x.bridge.Attrs().HardwareAddr); err != nil {
		return err
	}
	core, attrs := x.n.core, netlink.NewLinkAttrs()
	attrs.Name, attrs.MasterIndex = "tl-"+strings.ToLower(rand.Text()[:8]), x.bridge.Attrs().Index
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = "engine", netlink.NsFd(core.ns)
	if err := netlink.LinkAdd(veth); err != nil {
		return err
	}
	x.outer = veth
	if x.inner, err = core.netlink.LinkByName(veth.PeerName); err != nil {
		return err
	}
	return errors.Join(core.netlink.LinkSetMaster(x.inner, x.n.bridge), netlink.LinkSetUp(veth),
		x.n.thread.Do(func() error { return core.raise(x.inner, false) }), core.awaitCarrier(x.inner))
}

// Announce tells the engine's bridge the way to the network's own hosts, so that it floods nothing to the nodes.
func (x *Extension) Announce() error {
	err := netlink.NeighSet(forwarding(x.outer, x.n.bridge.HardwareAddr))
	for _, h := range x.n.segment {
		if !slices.Contains(x.nodes, h) {
			err = errors.Join(err, netlink.NeighSet(forwarding(x.outer, h.MAC)))
		}
	}
	return err
}

// Partition cuts a node off from the engine's bridge, or joins it again. Its own link stays up.
func (x *Extension) Partition(node *Host, cut bool) error {
	if cut {
		return netlink.LinkSetNoMaster(node.Peer)
	}
	return netlink.LinkSetMaster(node.Peer, x.bridge)
}

// AddPod takes in a pod that a network plugin has given a veth pair. [Network.Remove] cuts it off.
func (x *Extension) AddPod(node *Host, namespace string, addrs []netip.Addr) (*Host, error) {
	h, err := x.n.existing(namespace, false)
	if err != nil {
		return nil, err
	}
	if h.Peer, err = node.netlink.LinkByIndex(h.Peer.Attrs().Index); err != nil {
		return nil, fmt.Errorf("the other end of the pod's %s: %w", Device, err)
	}
	h.node, h.Addrs, h.NextHop = node, addrs, h.Peer.Attrs().HardwareAddr
	return h, nil
}

// Narrow lowers the MTU of the node's routes to one of its pods, which the pod itself does not know.
func (h *Host) Narrow(mtu int) error {
	routes, err := h.node.netlink.RouteList(h.Peer, netlink.FAMILY_ALL)
	for _, route := range routes {
		if slices.ContainsFunc(h.Addrs, func(a netip.Addr) bool { return route.Dst.String() == single(a).String() }) {
			route.MTU, route.MTULock = mtu, true
			err = errors.Join(err, h.node.netlink.RouteReplace(&route))
		}
	}
	return err
}

// Keep renames a pod's Device, so that its network plugin does not find it and it outlasts the pod.
func (h *Host) Keep() error {
	if err := h.netlink.LinkSetName(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: h.Index}}, "kept"); err != nil {
		return fmt.Errorf("rename a link that is up: %w; that needs Linux 6.2 or later", err)
	}
	return nil
}

// Linked reports whether the host still has its link to the rest.
func (h *Host) Linked() bool {
	_, err := h.netlink.LinkByIndex(h.Index)
	return err == nil
}
