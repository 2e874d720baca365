package simulated

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
)

// tick is the grain of the programs' clock. Setting it costs a system call.
const tick = 10 * time.Millisecond

// node is a host with a machine, on which the agent runs.
type node struct {
	*host
	w *world
	machine
	podRange network.Range
	podCount int
	pods     []*host
	agent    *agent
}

func (w *world) addNode(name string, number int) error {
	machine, err := w.pool.machine(w.model)
	if err != nil {
		return err
	}
	n := &node{w: w, machine: machine}
	addrs, secondary, pods := network.NthNode(number)
	record := history.Host{Name: name, Kind: history.Node, Node: name, Addrs: addrs[:w.families], Secondary: secondary[:w.families]}
	n.podRange, w.nodes[name] = pods, n
	n.host = w.addHost(record, w.network.AddNode(slices.Concat(record.Addrs, record.Secondary), pods[:w.families], n))
	n.agent = &agent{
		machine: machine, nodeName: name, clusterCIDRs: network.Pods[:w.families], seed: w.job.Seed,
		host: func(p *process) datapath.Host { return agentHost{n, p} }, routes: n.routes, setClock: n.tick, fail: w.fail,
	}
	w.addComponent(name, w.api.newClient(true), n.agent.run, func(f *history.Flow) bool {
		t := &w.job.Timeline
		return len(t.Controllers) > 0 || f.To.Node == name || w.hosts[f.From].Node == name || t.Balanced(f.Flow)
	})
	if w.job.Timeline.IsLate(name) {
		return nil
	}
	return w.writer.Apply(w.book.Node(name, pods[:w.families]))
}

func (n *node) tick() { n.w.fail(n.proxy.SetClock(n.w.Now().Truncate(tick))) }

// Ingress implements wire.Hooks.
func (n *node) Ingress(device int, frame []byte) (datapath.Fate, []byte) {
	n.tick()
	fate, frame := n.ran(n.proxy.Ingress(device, frame))
	return n.police(device, fate, func() (bool, error) { return n.policy.FromPod(device, frame) }), frame
}

// Egress implements wire.Hooks.
func (n *node) Egress(device, entered int, frame []byte) (datapath.Fate, []byte) {
	n.tick()
	fate, frame := n.ran(n.proxy.Egress(device, entered, frame))
	return n.police(device, fate, func() (bool, error) { return n.policy.ToPod(device, entered, frame) }), frame
}

func (n *node) ran(fate datapath.Fate, frame []byte, err error) (datapath.Fate, []byte) {
	if err != nil {
		n.w.fail(fmt.Errorf("node %s: %w", n.Name, err))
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
		n.w.fail(fmt.Errorf("network policy on node %s: %w", n.Name, err))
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
		for _, addr := range pod.Addrs {
			if !pod.spec.HostNetwork {
				routes[addr] = pod.net.Device
			}
		}
	}
	return routes
}

func (n *node) devicesChanged() {
	n.w.clock.After(n.w.between(minDelay, usualDelay), n.agent.devicesChanged)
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
		Masquerade: h.Addrs,
	}
	for _, pod := range h.pods {
		if !pod.spec.HostNetwork {
			survey.Devices = append(survey.Devices, datapath.Device{Index: pod.net.Device, Name: pod.Name})
		}
	}
	return survey, nil
}
