package simulated

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/scenarios/timeline"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
)

// host is the network stack of a node, a pod or an outside host.
type host struct {
	s     *substrate
	net   *wire.Host
	addrs []netip.Addr
	// via names the node that has it, or that it is routed by.
	via string
}

func (h *host) Addrs() []netip.Addr    { return h.addrs }
func (*host) Drops() ([]string, error) { return nil, nil }

func (h *host) Open(flow history.Flow, _ world.Node) runner.Traffic {
	h.s.entries[flow.From] = h.via
	return h.s.probes.Open(frames.Host{Host: h.net}, flow)
}

func (s *substrate) newOutsider() *wire.Host {
	s.outsiders++
	return s.network.AddOutside(network.NthOutside(s.outsiders)[:s.families])
}

func within(r network.Range, addr netip.Addr) bool { return r[0].Contains(addr) || r[1].Contains(addr) }

func (s *substrate) AddOutside(_ string, via world.Node) (world.Host, error) {
	n, _ := via.(*node)
	return s.addOutside(n), nil
}

// addOutside adds a host that reaches the addresses which a cluster publishes by way of a node or, with nil, of the cloud.
func (s *substrate) addOutside(via *node) *host {
	h := &host{s: s, net: s.newOutsider()}
	h.addrs = h.net.Addrs
	if via != nil {
		h.via = via.name
	}
	h.net.Router = func(to netip.Addr, frame []byte) *wire.Host {
		switch {
		case via == nil && within(network.LoadBalancers, to):
			return s.cloud.balance(frame)
		case via != nil && (within(network.LoadBalancers, to) || within(network.ExternalIPs, to)):
			return via.net
		}
		return nil
	}
	return h
}

// pod has a host of its own, or its node's.
type pod struct {
	*host
	name   string
	node   *node
	object *corev1.Pod
	ports  []timeline.Port
	// backend is nil until it runs.
	backend *traffic.Backend
}

func (n *node) AddPod(config world.PodConfig) (world.Pod, error) {
	p := &pod{host: n.host, name: config.Object.Name, node: n, object: config.Object, ports: config.Ports}
	if !config.Object.Spec.HostNetwork {
		p.host = &host{s: n.s, via: n.name}
		if config.AddressOf != nil {
			p.addrs = config.AddressOf.Addrs()
		} else {
			n.podCount++
			p.addrs = n.podRange.Nth(n.podCount + 1)[:n.s.families]
		}
		p.net, n.pods = n.net.AddPod(p.addrs), append(n.pods, p)
		n.devicesChanged()
	}
	return p, nil
}

// Admit implements world.Admissible. It does what the network plugin does.
func (p *pod) Admit(by world.Process) error {
	s, a := p.s, p.node.agent
	refusal := errors.New("the agent has ended")
	switch c, _ := by.(*component); {
	case c.process != nil:
		asked := c.process
		for end := s.clock.Now() + datapath.AdmissionPatience; refusal != nil && c.process == asked && s.clock.Now() < end; {
			a.admit(datapath.Pod{Namespace: p.object.Namespace, Name: p.name, Addrs: p.addrs}, func(err error) { refusal = err })
			s.clock.Advance(datapath.AdmissionInterval)
		}
	case a.policy != nil:
		refusal = datapath.ErrUnprotected
	default:
		refusal = a.proxy.Extend([]datapath.Device{{Index: p.net.Device, Name: p.name}})
	}
	if refusal != nil {
		return fmt.Errorf("%w: %w", runner.ErrPodPending, refusal)
	}
	return nil
}

func (p *pod) Await() (err error) {
	p.backend, err = p.s.probes.Serve(frames.Host{Host: p.net}, p.name, p.addrs, p.ports)
	return err
}

func (p *pod) Close() {
	if p.ports = nil; p.backend != nil {
		p.backend.Close()
	}
}

func (p *pod) Device() string { return p.name }

func (p *pod) Remove() error {
	if n := p.node; p.host != n.host {
		n.pods = slices.DeleteFunc(n.pods, func(other *pod) bool { return other == p })
		p.net.Remove()
		n.devicesChanged()
	}
	return nil
}
