package netns

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/topology/network"
)

// pod is a network namespace, or its node's, with listening sockets.
type pod struct {
	*live.Host
	*traffic.Backend
	// link leads to its namespace. It is empty on the node's network.
	link string
}

func (n *node) AddPod(config world.PodConfig) (_ world.Pod, err error) {
	p := &pod{Host: n.Host}
	if !config.Object.Spec.HostNetwork {
		options := network.PodOptions{MTU: config.MTU}
		if earlier, reused := config.AddressOf.(*pod); reused {
			options.AddressOf = earlier.Namespace
		}
		ns, err := n.s.network.AddPod(n.Namespace, options)
		if err != nil {
			return nil, err
		}
		p.Host, p.link = n.s.hostOn(ns, n.machine.Sockets), filepath.Join(n.namespaces(), config.Object.Name)
		if err := os.Symlink(ns.Path(), p.link); err != nil {
			return nil, err
		}
	}
	p.Backend, err = p.Listen(config.Object.Name, config.Ports)
	return p, err
}

func (*pod) Await() error     { return nil }
func (p *pod) Device() string { return p.Namespace.Peer.Attrs().Name }

func (p *pod) Remove() error {
	if p.link == "" {
		return nil
	}
	return errors.Join(os.Remove(p.link), p.Host.Remove())
}
