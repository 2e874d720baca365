package netns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

const (
	// A busy machine must not fail a check, so only one of a node that is cut off is given up early.
	healthTimeout    = 5 * time.Second
	healthTimeoutCut = 100 * time.Millisecond
)

// cloud is a world's.
type cloud struct {
	*provider.Provider
	// instances has the namespace of each balancer, and active is the index of the one that the clients are routed to.
	instances []*network.Host
	active    int
	// failures has the first error of what runs in the background.
	failures chan error
	// cut has the addresses of the nodes that the scenario has cut off. The world's mutex guards it.
	cut []netip.Addr
}

// addCloud builds what a timeline's cloud needs, once the nodes are there.
func (w *world) addCloud() error {
	t := &w.job.Timeline
	if t.Cloud == nil {
		return nil
	}
	machines := map[string]balancer.MAC{}
	for _, name := range t.Nodes {
		machines[name] = balancer.MAC(w.nodes[name].net.MAC)
	}
	w.cloud = &cloud{Provider: provider.New(w.job, w.Now, machines), failures: make(chan error, 1)}
	for _, name := range t.Nodes {
		if err := w.serveHealth(w.nodes[name]); err != nil {
			return fmt.Errorf("node %s: %w", name, err)
		}
	}
	for range provider.Instances(t) {
		if err := w.addInstance(machines); err != nil {
			return fmt.Errorf("the cloud's balancer: %w", err)
		}
	}
	return w.addController(w.cloud.instances[0])
}

// advanceCloud lets the cloud's time catch up with the world's, and records what that changed.
func (w *world) advanceCloud(h *history.History) error {
	if w.cloud == nil {
		return nil
	}
	changed, err := w.cloud.Record(h, w.Now())
	select {
	case failure := <-w.cloud.failures:
		err = errors.Join(failure, err)
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorded.Objects, w.cloud.cut = append(w.recorded.Objects, changed...), nil
	for _, f := range h.Faults {
		if f.Kind == history.Partitioned && f.End == history.Never {
			w.cloud.cut = append(w.cloud.cut, w.hosts[f.Host].Addrs...)
		}
	}
	return err
}

// serveHealth takes connections for as long as the node can be reached, whatever its target does.
func (w *world) serveHealth(n *node) error {
	return w.network.In(n.net, func() error {
		listener, err := net.Listen("tcp", fmt.Sprint(":", history.NodeHealthPort))
		if err != nil {
			return err
		}
		go func() { // until the world ends
			conn, err := listener.Accept()
			for ; err == nil; conn, err = listener.Accept() {
				_ = conn.Close()
			}
			w.cloud.fail(fmt.Errorf("the health port of node %s: %w", n.Name, err))
		}()
		return nil
	})
}

func (p *cloud) fail(err error) {
	select {
	case p.failures <- err:
	default:
	}
}

func (w *world) addInstance(machines map[string]balancer.MAC) error {
	host, err := w.network.AddBalancer()
	if err != nil {
		return err
	}
	b, err := balancer.Load(balancer.Config{Seed: w.job.Seed, MaxFlows: 1 << 17, ManualClock: true})
	if err != nil {
		return err
	}
	w.cloud.instances = append(w.cloud.instances, host)
	if err := w.network.In(host, func() error { return b.Attach(host.Index) }); err != nil {
		return err
	}
	exit, err := w.network.Exit(host)
	if err != nil {
		return err
	}
	names := map[[6]byte]string{}
	for name, mac := range machines {
		names[mac] = name
	}
	w.probes.Follow(exit, names)
	go func() {
		w.cloud.fail(b.Monitor(context.Background(), balancer.Monitoring{
			Interval: provider.HealthInterval, Timeout: healthTimeout,
			Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) { return w.dialHealth(ctx, host, to) },
		}))
	}()
	return w.cloud.AddInstance(b)
}

func (w *world) dialHealth(ctx context.Context, from *network.Host, to netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(healthTimeoutCut, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if slices.Contains(w.cloud.cut, to.Addr()) {
			cancel()
		}
	}).Stop()
	return from.Dial(ctx, to)
}

// gateway returns the host by way of which an outside host reaches load balancer addresses.
func (w *world) gateway(o timeline.Outside) *network.Host {
	if o.Via == "" {
		return w.cloud.instances[w.cloud.active]
	}
	return w.nodes[o.Via].net
}

// onCloud performs an action that needs a cloud.
func (w *world) onCloud(a timeline.Action) error {
	switch {
	case a.PutNode != nil:
		return w.apply(w.book.CloudNode(*a.PutNode, w.nodes[a.PutNode.Name].net.PodRanges))
	case a.CloudFaults != nil:
		w.cloud.Misbehave(*a.CloudFaults)
		return nil
	case a.StartController:
		return w.startController()
	case a.StopController:
		return w.Stop(history.CloudHost, true)
	}
	w.cloud.active = 1 - w.cloud.active
	for _, o := range w.job.Timeline.Outside {
		if o.Via != "" {
			continue
		}
		if err := w.hosts[o.Name].net.RouteLoadBalancers(w.gateway(o)); err != nil {
			return err
		}
	}
	return nil
}
