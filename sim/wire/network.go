// Package wire is a network in virtual time, whose packets are real frames. Its
// nodes route them as Linux would, and hand them to programs where Linux has tc
// hooks. Its hosts have just enough of TCP, SCTP, UDP and ICMP to connect,
// exchange data, and notice what was done to a frame on its way. Nothing is sent twice.
//
// Its Go API is not promised.
package wire

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/sim"
)

const (
	// Latency is the time of every packet, so none overtakes another.
	Latency = 25 * time.Microsecond
	// maxHops ends a routing loop.
	maxHops = 16
)

// The indexes of a node's first devices. Those of its pods follow.
const (
	Loopback = 1
	Uplink   = 2
)

// Hooks are a node's programs. The frames that they get have the zero MAC address as their destination.
type Hooks interface {
	Ingress(device int, frame []byte) (datapath.Fate, []byte)
	// Recalled is asked after a first fragment has entered, and returns how many copies of it must enter too.
	Recalled() int
	// Egress is told the device by which the frame entered, or datapath.FromNode.
	Egress(device, entered int, frame []byte) (datapath.Fate, []byte)
}

// Network is one link with nodes and outside hosts on it, and the nodes' pods.
type Network struct {
	clock  *sim.Clock
	random *rand.Rand
	// onLink has the nodes and outside hosts by address.
	onLink map[netip.Addr]*Host
	nodes  []*Host
	// counter numbers datagrams and connections.
	counter uint32
}

// New returns an empty network. The seed decides the hosts' source ports.
func New(clock *sim.Clock, seed uint64) *Network {
	return &Network{clock: clock, random: rand.New(rand.NewPCG(seed, 2)), onLink: map[netip.Addr]*Host{}}
}

// Host is a node, a pod or an outside host.
type Host struct {
	Addrs []netip.Addr
	// Device is a pod's on its node.
	Device int
	// Cut takes a node off the link.
	Cut bool
	// Router gets what an outside host sends beyond the link.
	Router Router

	network *Network
	gone    bool
	// node is a pod's.
	node *Host
	// These are a node's.
	hooks     Hooks
	podRanges []netip.Prefix
	pods      map[netip.Addr]*Host
	devices   int

	stack
}

// Router returns the node that takes a frame, or nil.
type Router func(to netip.Addr, frame []byte) *Host

func (n *Network) newHost(addrs []netip.Addr) *Host {
	return &Host{Addrs: addrs, network: n, stack: newStack(n.random.IntN(PortCount))}
}

// AddOutside adds a host that forwards nothing.
func (n *Network) AddOutside(addrs []netip.Addr) *Host {
	h := n.newHost(addrs)
	for _, addr := range addrs {
		n.onLink[addr] = h
	}
	return h
}

// AddNode adds a host that forwards, and to which the other nodes route its pods' ranges.
func (n *Network) AddNode(addrs []netip.Addr, podRanges []netip.Prefix, hooks Hooks) *Host {
	h := n.AddOutside(addrs)
	h.hooks, h.podRanges, h.pods, h.devices = hooks, podRanges, map[netip.Addr]*Host{}, Uplink
	n.nodes = append(n.nodes, h)
	return h
}

// AddPod adds a host behind a new device of the node.
func (h *Host) AddPod(addrs []netip.Addr) *Host {
	pod := h.network.newHost(addrs)
	h.devices++
	pod.node, pod.Device = h, h.devices
	for _, addr := range addrs {
		h.pods[addr] = pod
	}
	return pod
}

// Remove destroys the host without a word.
func (h *Host) Remove() {
	h.gone = true
	for _, addr := range h.Addrs {
		if h.node != nil {
			delete(h.node.pods, addr)
		}
	}
}

func (h *Host) owns(addr netip.Addr) bool { return addr.IsLoopback() || slices.Contains(h.Addrs, addr) }

// packet is a frame on its way.
type packet struct {
	frame []byte
	hops  int
}

// transmit takes a frame of the host's own through every node on its way at once. It arrives after the Latency.
func (h *Host) transmit(frame []byte) {
	p := packet{frame: frame}
	switch to := destinationOf(frame); {
	case h.gone:
	case h.node != nil:
		h.node.enter(h.Device, p)
	case h.hooks != nil:
		h.route(datapath.FromNode, p)
	case h.network.onLink[to] != nil:
		h.pass(h.network.onLink[to], p)
	case h.Router != nil:
		h.pass(h.Router(to, frame), p)
	}
}

// pass sends a packet over the link.
func (h *Host) pass(next *Host, p packet) {
	switch {
	case next == nil || h.Cut || next.Cut:
	case next.hooks != nil:
		next.enter(Uplink, p)
	default:
		next.deliver(p)
	}
}

func (h *Host) deliver(p packet) { h.network.clock.After(Latency, func() { h.receive(p.frame) }) }

// enter is a packet's arrival on a device of a node.
func (h *Host) enter(device int, p packet) {
	if h.gone {
		return
	}
	clear(p.frame[:macLength])
	if !isFirstFragment(p.frame) {
		h.admit(device, p)
		return
	}
	original := slices.Clone(p.frame)
	var fate datapath.Fate
	fate, p.frame = h.hooks.Ingress(device, p.frame)
	copies := h.hooks.Recalled()
	h.forward(device, fate, p)
	for range copies {
		h.admit(device, packet{append(make([]byte, 0, maxFrame), original...), p.hops})
	}
}

func (h *Host) admit(device int, p packet) {
	var fate datapath.Fate
	fate, p.frame = h.hooks.Ingress(device, p.frame)
	h.forward(device, fate, p)
}

// forward does what the ingress program has decided.
func (h *Host) forward(device int, fate datapath.Fate, p packet) {
	switch fate {
	case datapath.Redirected:
		// A refusal goes back to its sender's MAC address. What is to be routed afresh has none.
		if p.frame[0] == 0 {
			device = Loopback
		}
		h.route(device, p)
	case datapath.Routed:
		// Only on the loopback device does Linux take these addresses.
		if from := sourceOf(p.frame); !destinationOf(p.frame).IsLoopback() && (from.Is6() || !h.owns(from)) {
			h.route(device, p)
		}
	case datapath.Dropped:
	}
}

// route sends a packet on from a node. As in Linux, the way is chosen before the egress program runs.
func (h *Host) route(entered int, p packet) {
	if p.hops++; p.hops > maxHops {
		return
	}
	device, next := h.lookup(destinationOf(p.frame))
	fate := datapath.Routed
	if device != Loopback || entered == datapath.FromNode {
		clear(p.frame[:macLength])
		fate, p.frame = h.hooks.Egress(device, entered, p.frame)
	}
	switch {
	case fate == datapath.Redirected:
		h.route(Loopback, p)
	case fate != datapath.Routed:
	case device == Uplink:
		h.pass(next, p)
	default:
		next.deliver(p)
	}
}

// lookup is a node's routing table. Its default route leads nowhere.
func (h *Host) lookup(to netip.Addr) (device int, next *Host) {
	if h.owns(to) {
		return Loopback, h
	}
	if pod := h.pods[to]; pod != nil {
		return pod.Device, pod
	}
	if other := h.network.NodeOf(to); other != nil && other != h {
		return Uplink, other
	}
	return Uplink, h.network.onLink[to]
}

// NodeOf returns the node in whose ranges a pod's address is, or nil.
func (n *Network) NodeOf(pod netip.Addr) *Host {
	for _, node := range n.nodes {
		if slices.ContainsFunc(node.podRanges, func(r netip.Prefix) bool { return r.Contains(pod) }) {
			return node
		}
	}
	return nil
}
