package simulated

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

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
	// onDevices tell the present agent that devices have changed.
	onDevices []func()
}

func (w *world) addNode(name string, number int) error {
	machine, err := w.stock.machine(w.model)
	if err != nil {
		return err
	}
	n := &node{w: w, machine: machine}
	addrs, secondary, pods := network.NthNode(number)
	record := history.Host{Name: name, Kind: history.Node, Node: name, Addrs: addrs[:w.families], Secondary: secondary[:w.families]}
	n.podRange, w.nodes[name] = pods, n
	n.host = w.addHost(record, w.network.AddNode(slices.Concat(record.Addrs, record.Secondary), pods[:w.families], n))
	w.addSeat(name, true, n.runAgent).affects = func(f *flow) bool { return f.anywhere || f.from.Node == name || f.record.To.Node == name }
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

func (n *node) devicesChanged() {
	n.w.clock.After(n.w.between(minDelay, usualDelay), func() {
		for _, tell := range n.onDevices {
			tell()
		}
	})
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

// runAgent is the agent's driver.
func (n *node) runAgent(p *process) error {
	w := n.w
	settings, err := settingsOf(w.job.Builds[p.seat.build])
	if err != nil {
		return err
	}
	var main *thread
	var objects, devices, news bool
	agent := datapath.NewAgent(n.Name, func() {
		objects = true
		main.Wake()
	})
	main = p.spawn(func(t *thread) error {
		n.proxy.Gate = func() error { return p.gap(t) }
		n.tick()
		around := datapath.Surroundings{Host: agentHost{n, p}, ClusterCIDRs: network.Pods[:w.families], Seed: w.job.Seed, Log: p.log}
		if err := agent.Open(n.proxy, settings, around); err != nil {
			return err
		}
		if n.policy != nil {
			if err := n.runPolicy(p, t); err != nil {
				return err
			}
		}
		var coalesced time.Time
		for upkeep := w.Now() + datapath.UpkeepInterval; ; {
			wait := upkeep - w.Now()
			if !coalesced.IsZero() {
				wait = min(wait, coalesced.Sub(w.wallClock()))
			}
			if !t.idle(wait) {
				return nil
			}
			// What the throttle has put off may be the scenario's own change.
			t.noticed, news = news || devices, news && coalesced.After(w.wallClock())
			if devices {
				devices = false
				agent.FollowNode()
			}
			if objects || !coalesced.IsZero() && !coalesced.After(w.wallClock()) {
				objects = false
				coalesced = agent.Apply(w.wallClock())
				news = news || t.noticed && !coalesced.IsZero()
			}
			if w.Now() >= upkeep {
				n.tick()
				agent.Sweep()
				t.noticed = true
				agent.Retry()
				upkeep = w.Now() + datapath.UpkeepInterval
			}
		}
	})
	n.onDevices = append(n.onDevices, func() {
		devices = true
		main.Wake()
	})
	p.cleanup = append(p.cleanup, func() { n.onDevices = nil })
	stores, notice := agent.Stores(), func() { news = true }
	p.reflect("services", "Service", stores["services"], nil, notice)
	p.reflect("endpointslices", "EndpointSlice", stores["endpointslices"], nil, notice)
	p.reflect("pods", "Pod", stores["pods"], func(v *version) bool {
		pod, ok := w.api.typed(v).(*corev1.Pod)
		return ok && pod.Spec.NodeName == n.Name
	}, notice)
	return nil
}

// reflect feeds a store with typed objects. It calls notice for what is more than a canary's change.
func (p *process) reflect(resource, kind string, store cache.ReflectorStore, selects func(*version) bool, notice func()) {
	w := p.seat.w
	p.contacted = true
	p.seat.client.watch(&watch{
		resource: resource, kind: kind, selects: selects,
		replace: func(versions []*version) {
			items := make([]any, len(versions))
			for i, v := range versions {
				items[i] = w.api.typed(v)
			}
			notice()
			w.fail(store.Replace(items, ""))
		},
		event: func(v *version) {
			if !v.own() {
				notice()
			}
			if v.Deleted {
				w.fail(store.Delete(w.api.typed(v)))
			} else {
				w.fail(store.Update(w.api.typed(v)))
			}
		},
	})
}
