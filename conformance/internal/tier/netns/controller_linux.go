package netns

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// cloudAddress is where the subset controller finds the cloud's API, in its own namespace.
const cloudAddress = "127.0.0.1:8080"

type controller struct {
	*process
	*live.Host
}

// AddController gives a controller a machine beside the nodes.
func (s *substrate) AddController(name string, log *sandbox.Log) (_ world.Controller, err error) {
	var ns *network.Host
	variables := map[string]string{}
	if name == history.CloudHost {
		ns = s.balancers.Instance(0)
		variables["CLOUD_API"], err = s.serve(ns, cloudAddress, cloudapi.Handler(s.cloud))
	} else {
		ns, err = s.addHostBesideNodes()
	}
	if err != nil {
		return nil, err
	}
	machine, err := s.box.NewMachine(name, ns.Enter, s.named...)
	if err != nil {
		return nil, err
	}
	p, err := s.addProcess(ns, machine, name, log, variables)
	return controller{p, s.hostOn(ns, machine.Sockets)}, err
}

// AddNeighbour implements world.Surrounded.
func (s *substrate) AddNeighbour() (world.Host, error) {
	ns, err := s.addHostBesideNodes()
	if err != nil {
		return nil, err
	}
	return s.network.Host(ns, func(f func() error) error { return s.network.In(ns, f) }), nil
}

// addHostBesideNodes adds an outside host that has a route to every pod.
func (s *substrate) addHostBesideNodes() (*network.Host, error) {
	ns, err := s.network.AddOutside(s.nodes[0].Namespace)
	if err != nil {
		return nil, err
	}
	for _, n := range s.nodes {
		for family, pods := range n.PodRanges() {
			if err := ns.Route(pods, n.Addrs()[family]); err != nil {
				return nil, err
			}
		}
	}
	return ns, nil
}
