package netns

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/topology/network"
)

// pod is a network namespace, or its node's, with listening sockets.
type pod struct {
	*live.Host
	node   *node
	config world.PodConfig
	// link leads to its namespace. It is empty on the node's network.
	link string
	// backend is nil until it runs.
	backend           *traffic.Backend
	closed, unplugged bool
}

func (n *node) AddPod(config world.PodConfig) (_ world.Pod, err error) {
	p := &pod{Host: n.Host, node: n, config: config}
	if config.Object.Spec.HostNetwork {
		return p, nil
	}
	var ns *network.Host
	if cni := n.s.cni(); cni != nil && cni.Primary {
		ns, err = n.s.network.AddBarePod(n.Namespace)
	} else {
		options := network.PodOptions{MTU: config.MTU}
		if earlier, reused := config.AddressOf.(*pod); reused {
			options.AddressOf = earlier.Namespace
		}
		ns, err = n.s.network.AddPod(n.Namespace, options)
	}
	if err != nil {
		return nil, err
	}
	p.Host, p.link = &live.Host{Namespace: ns}, filepath.Join(n.namespaces(), config.Object.Name)
	return p, os.Symlink(ns.Path(), p.link)
}

func (p *pod) Await() (err error) {
	if p.link != "" {
		if err := p.addNetwork(); err != nil {
			return err
		}
		p.Host = p.node.s.hostOn(p.Namespace, p.node.machine.Sockets)
	}
	ports := p.config.Ports
	if p.closed {
		ports = nil
	}
	p.backend, err = p.Listen(p.config.Object.Name, ports)
	return err
}

// addNetwork runs the network plugins, if there are any. As with a container runtime, a failed ADD is followed by a DEL.
func (p *pod) addNetwork() error {
	n := p.node
	if n.s.cni() == nil {
		return nil
	}
	n.retryDeletions()
	addrs, err := n.plugins().add(p)
	if errors.Is(err, runner.ErrHook) {
		return err
	}
	if err != nil {
		_ = n.plugins().del(p) // the next ADD says what is still wrong
		return fmt.Errorf("%w: %w", runner.ErrPodPending, err)
	}
	if !n.s.cni().Primary {
		return nil
	}
	if len(addrs) < n.s.network.Families || !addrs[0].Is4() {
		return fmt.Errorf("its network plugin gave it %v, but the scenario needs %d families, with IPv4 first", addrs, n.s.network.Families)
	}
	if err := n.s.network.Adopt(p.Namespace, addrs[:n.s.network.Families]); err != nil || p.config.MTU == 0 {
		return err
	}
	return p.Namespace.Narrow(p.config.MTU)
}

// Admit implements world.Admissible.
func (p *pod) Admit(by world.Process) error {
	i := slices.IndexFunc(p.node.s.processes, func(own *process) bool { return world.Process(own) == by })
	asked := p.node.s.processes[i]
	_, err := (&plugins{process: asked, node: p.node, cni: &runner.CNI{Config: asked.component.Admission.Config, Path: []string{"/"}}}).add(p)
	if err != nil && !errors.Is(err, runner.ErrHook) {
		return fmt.Errorf("%w: %w", runner.ErrPodPending, err)
	}
	return err
}

func (n *node) retryDeletions() {
	n.undeleted = slices.DeleteFunc(n.undeleted, func(p *pod) bool { return n.plugins().del(p) == nil })
}

func (p *pod) Device() string { return p.Namespace.Peer.Attrs().Name }

func (p *pod) Close() {
	p.closed = true
	if p.backend != nil {
		p.backend.Close()
	}
}

// Unplug implements world.Plugged.
func (p *pod) Unplug() {
	n := p.node
	if n.s.cni() == nil || p.link == "" || p.backend == nil || p.unplugged {
		return
	}
	p.unplugged = true
	if !n.plugins().agentRuns() || n.plugins().del(p) != nil {
		n.undeleted = append(n.undeleted, p)
	}
}

func (p *pod) Remove() error {
	switch {
	case p.link == "":
		return nil
	case p.backend == nil:
		return errors.Join(os.Remove(p.link), p.node.s.network.Remove(p.Namespace))
	}
	p.Unplug()
	return errors.Join(os.Remove(p.link), p.Host.Remove())
}
