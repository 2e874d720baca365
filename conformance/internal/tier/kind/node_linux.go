package kind

import (
	"fmt"

	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/topology/sandbox"
)

// node is a machine that the timeline uses. It implements world.Node.
type node struct {
	*machine
	s *substrate
	// name is the timeline's.
	name string
}

// AddNode takes a late node out of the cluster, until the world describes it.
func (s *substrate) AddNode(name string) (_ world.Node, err error) {
	n := &node{machine: s.machines.named(name), s: s, name: name}
	s.nodes[name] = n.Namespace
	if s.taps[name], err = s.machines.network.Tap(n.Namespace); err != nil {
		return nil, err
	}
	switch t := &s.job.Timeline; {
	case t.IsLate(name):
	case t.Cloud != nil && n.object().Spec.ProviderID != "":
		return n, n.register()
	default:
		return n, nil
	}
	if err := n.setKubelet(false); err != nil {
		return nil, err
	}
	return n, n.unregister()
}

func (n *node) AddPod(config world.PodConfig) (world.Pod, error) {
	return n.s.pods.add(n.machine, config)
}
func (n *node) Firewall() error { return n.Namespace.Firewall() }

func (n *node) AddProcess(_ string, log *sandbox.Log) (_ world.Process, err error) {
	p := n.s.addProxy(n.machine, log)
	if !n.s.job.Timeline.IsLate(n.name) {
		p.starts = []string{""}
	}
	for a := range n.s.job.Timeline.Actions() {
		if a.Start != nil && a.Start.Node == n.name {
			p.starts = append(p.starts, a.Start.Build)
		}
	}
	p.gate, err = n.s.proxy.openGate(n.machine, fmt.Sprint("127.0.0.1:", gatePort))
	return p, err
}

func (n *node) Partition(cut bool) error {
	if n.s.balancers != nil {
		n.s.balancers.Partition(n.Namespace, cut)
	}
	return n.partition(cut)
}

// Remove cuts the node's power.
func (n *node) Remove() error {
	n.stopped = true
	return n.machines.site.Stop(n.machine.name)
}
