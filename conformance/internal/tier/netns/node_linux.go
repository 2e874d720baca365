package netns

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// node is a network namespace with a machine.
type node struct {
	*live.Host
	s       *substrate
	name    string
	machine *sandbox.Machine
	// undeleted has the pods that are gone, and for which the network plugins have yet to succeed with DEL.
	undeleted []*pod
}

func (s *substrate) AddNode(name string) (world.Node, error) {
	ns, err := s.network.AddNode()
	if err != nil {
		return nil, err
	}
	machine, err := s.box.NewMachine(name, ns.Enter, s.named...)
	if err != nil {
		return nil, err
	}
	n := &node{Host: s.hostOn(ns, machine.Sockets), s: s, name: name, machine: machine}
	s.nodes = append(s.nodes, n)
	if len(s.nodes) <= world.EvidenceNodes {
		s.taps[name], err = s.network.Tap(ns)
	}
	return n, errors.Join(err, os.Mkdir(n.namespaces(), 0o755))
}

// namespaces is the folder in which a target finds each pod's network namespace, as it would under a container runtime.
func (n *node) namespaces() string { return filepath.Join(n.machine.Dir, "netns") }

func (n *node) AddProcess(slot string, log *sandbox.Log) (world.Process, error) {
	return n.s.addProcess(n.Namespace, n.machine, slot, log, map[string]string{
		"NODE_NAME": n.name, "DEVICE": network.Device, "NETNS_DIR": n.namespaces(),
		"POD_CIDR": objects.Join(n.PodRanges()), "IPV6": strconv.FormatBool(n.s.network.Families > 1),
		"SERVICE_CIDR":    objects.Join(network.ClusterIPs[:n.s.network.Families]),
		"CLUSTER_CIDR_V4": network.Pods[0].String(), "CLUSTER_CIDR_V6": network.Pods[1].String(),
	})
}

func (n *node) Firewall() error { return n.Namespace.Firewall() }

func (n *node) Partition(cut bool) error {
	if n.s.balancers != nil {
		n.s.balancers.Partition(n.Namespace, cut)
	}
	return n.s.network.Partition(n.Namespace, cut)
}
