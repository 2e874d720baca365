package live

import (
	"net"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/sockets"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

// Network is a world's network namespaces, with the probes that run between them.
type Network struct {
	*network.Network
	Probes *sockets.Loop
	taps   []*network.Tap
}

// Tap records a host's packets, from the first that any flow sends.
func (n *Network) Tap(h *network.Host) (*network.Tap, error) {
	tap, err := n.Network.Tap(h)
	if err == nil {
		n.taps = append(n.taps, tap)
	}
	return tap, err
}

// NewNetwork has no host yet.
func NewNetwork(job *runner.Job, clock Clock) (*Network, error) {
	namespaces, err := network.New(slices.Contains(job.Timeline.Needs(), timeline.FeatureIPv6))
	if err != nil {
		return nil, err
	}
	probes, err := sockets.Start(clock.Now, job.Seed)
	return &Network{Network: namespaces, Probes: probes}, err
}

// Host is a world.Host in a network namespace.
type Host struct {
	Namespace *network.Host
	network   *Network
	sockets   *sockets.Host
}

// Host takes a function that runs another on a thread in the namespace, and in the cgroup that its sockets belong to.
func (n *Network) Host(ns *network.Host, do func(func() error) error) *Host {
	return &Host{Namespace: ns, network: n, sockets: n.Probes.Host(sockets.Namespace{Index: ns.Index, Do: do})}
}

// Addrs implements world.Host.
func (h *Host) Addrs() []netip.Addr { return h.Namespace.Addrs }

// Drops implements world.Host.
func (h *Host) Drops() ([]string, error) { return h.network.Drops(h.Namespace) }

// Open implements world.Host.
func (h *Host) Open(flow history.Flow, entry world.Node) runner.Traffic {
	for _, tap := range h.network.taps {
		tap.Await()
	}
	nextHop := h.Namespace.NextHop
	if entry != nil {
		nextHop = entry.MAC()
	}
	return h.network.Probes.Engine.Open(h.sockets.Via(nextHop), flow)
}

// Secondary implements world.Node.
func (h *Host) Secondary() []netip.Addr { return h.Namespace.Secondary }

// PodRanges implements world.Node.
func (h *Host) PodRanges() []netip.Prefix { return h.Namespace.PodRanges }

// MAC implements world.Node.
func (h *Host) MAC() net.HardwareAddr { return h.Namespace.MAC }

// Listen answers probes on the ports, in the pod's name.
func (h *Host) Listen(pod string, ports []timeline.Port) (*traffic.Backend, error) {
	return h.network.Probes.Engine.Serve(h.sockets.Via(h.Namespace.NextHop), pod, h.Addrs(), ports)
}

// Remove closes the sockets that are left, and destroys the namespace.
func (h *Host) Remove() error {
	h.sockets.Close()
	return h.network.Remove(h.Namespace)
}
