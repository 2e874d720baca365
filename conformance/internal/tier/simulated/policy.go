package simulated

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/policy"
	"github.com/throughline/throughline/sim/wire"
)

// runPolicy starts the part of a node's agent that enforces network policy.
func (n *node) runPolicy(p *process, starting *thread) error {
	n.policy.Gate = func() error { return p.gap(starting) }
	agent, err := n.policy.Start(n.Name, p.log)
	if err != nil {
		return err
	}
	d, err := p.drive(agent)
	if err != nil {
		return err
	}
	n.policy.Gate = func() error { return p.gap(d.thread) }
	p.unready = func() error {
		if !agent.Synced() {
			return errors.New("it waits for the first full sync of network policy")
		}
		return nil
	}
	d.loop.Wake(agent.SetRoutes(n.routes()))
	n.onDevices = append(n.onDevices, func() { d.tell(true, func() { d.loop.Wake(agent.SetRoutes(n.routes())) }) })
	p.spawn(func(t *thread) error {
		for t.idle(policy.SweepInterval) {
			n.tick()
			if err := n.policy.Sweep(); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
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
