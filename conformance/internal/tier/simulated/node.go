package simulated

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// tick is the grain of the programs' clock. Setting it costs a system call.
const tick = 10 * time.Millisecond

// node is a host with a machine, on which the agent runs.
type node struct {
	*host
	machine
	name      string
	mac       net.HardwareAddr
	secondary []netip.Addr
	podRange  network.Range
	podCount  int
	// pods has those with a link of their own.
	pods  []*pod
	agent *agent
}

func (s *substrate) AddNode(name string) (world.Node, error) {
	machine, err := s.pool.machine(s.model)
	if err != nil {
		return nil, err
	}
	number := len(s.nodes) + 1
	addrs, secondary, pods := network.NthNode(number)
	n := &node{
		host: &host{s: s, addrs: addrs[:s.families], via: name}, machine: machine, name: name,
		mac: net.HardwareAddr{2, 0, 0, 1, 0, byte(number)}, secondary: secondary[:s.families], podRange: pods,
	}
	n.net = s.network.AddNode(slices.Concat(n.addrs, n.secondary), n.PodRanges(), n)
	n.agent = &agent{
		machine: machine, nodeName: name, clusterCIDRs: network.Pods[:s.families], seed: s.job.Seed,
		host: func(p *process) datapath.Host { return agentHost{n, p} }, routes: n.routes, setClock: n.tick, fail: s.fail,
	}
	s.nodes = append(s.nodes, n)
	return n, nil
}

func (n *node) Secondary() []netip.Addr   { return n.secondary }
func (n *node) PodRanges() []netip.Prefix { return n.podRange[:n.s.families] }
func (n *node) MAC() net.HardwareAddr     { return n.mac }

func (*node) Firewall() error { return errors.New(noNetfilter) }

func (n *node) Partition(cut bool) error {
	n.net.Cut = cut
	return nil
}

func (n *node) Remove() error {
	n.net.Remove()
	return nil
}

func (n *node) AddProcess(_ string, log *sandbox.Log) (world.Process, error) {
	t := &n.s.job.Timeline
	c := n.s.addComponent(n.name, log, n.s.api.newClient(true), n.agent.run, func(f *history.Flow) bool {
		return len(t.Controllers) > 0 || f.To.Node == n.name || n.s.entries[f.From] == n.name || t.Balanced(f.Flow)
	})
	c.inspect = n.agent.inspect
	return c, nil
}

func (n *node) tick() { n.s.fail(n.proxy.SetClock(n.s.Now().Truncate(tick))) }

// Ingress implements wire.Hooks.
func (n *node) Ingress(device int, frame []byte) (datapath.Fate, []byte) {
	n.tick()
	fate, frame := n.ran(n.proxy.Ingress(device, frame))
	return n.police(device, fate, func() (bool, error) { return n.policy.FromPod(device, frame) }), frame
}

// Recalled implements wire.Hooks.
func (n *node) Recalled() int {
	copies, err := n.proxy.Recalled()
	n.s.fail(err)
	return copies
}

// Egress implements wire.Hooks.
func (n *node) Egress(device, entered int, frame []byte) (datapath.Fate, []byte) {
	n.tick()
	fate, frame := n.ran(n.proxy.Egress(device, entered, frame))
	return n.police(device, fate, func() (bool, error) { return n.policy.ToPod(device, entered, frame) }), frame
}

func (n *node) ran(fate datapath.Fate, frame []byte, err error) (datapath.Fate, []byte) {
	if err != nil {
		n.s.fail(fmt.Errorf("node %s: %w", n.name, err))
		return datapath.Dropped, nil
	}
	return fate, frame
}

// police gives a frame that the proxy has left to be routed to the program of policy, which comes after it on a pod's device.
func (n *node) police(device int, fate datapath.Fate, program func() (bool, error)) datapath.Fate {
	if n.policy == nil || fate != datapath.Routed || device <= wire.Uplink {
		return fate
	}
	passes, err := program()
	if err != nil {
		n.s.fail(fmt.Errorf("network policy on node %s: %w", n.name, err))
	}
	if !passes {
		return datapath.Dropped
	}
	return fate
}

// routes gives the device of each pod's addresses.
func (n *node) routes() map[netip.Addr]int {
	routes := map[netip.Addr]int{}
	for _, pod := range n.pods {
		for _, addr := range pod.addrs {
			routes[addr] = pod.net.Device
		}
	}
	return routes
}

func (n *node) devicesChanged() {
	n.s.clock.After(n.s.between(minDelay, usualDelay), n.agent.devicesChanged)
}

// agentHost is the node as one process sees it.
type agentHost struct {
	*node
	process *process
}

func (h agentHost) Survey() (datapath.Node, error) {
	survey := datapath.Node{
		Devices:    []datapath.Device{{Index: wire.Loopback, Name: "lo"}, {Index: wire.Uplink, Name: "eth0", Uplink: true}},
		Addresses:  slices.Concat([]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, h.net.Addrs),
		Masquerade: h.addrs,
	}
	for _, pod := range h.pods {
		survey.Devices = append(survey.Devices, datapath.Device{Index: pod.net.Device, Name: pod.name})
	}
	return survey, nil
}
