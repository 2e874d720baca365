package netns

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/cloud"
	"github.com/throughline/throughline/topology/network"
)

const (
	// Each of the cloud's operations takes the latency, and a random part of the jitter.
	cloudLatency = 5 * time.Millisecond
	cloudJitter  = 30 * time.Millisecond

	healthInterval = 100 * time.Millisecond
	// A busy machine must not fail a check, so only one of a node that is cut off is given up early.
	healthTimeout    = 5 * time.Second
	healthTimeoutCut = 100 * time.Millisecond
)

// provider is a world's cloud. Its balancers change only within Record, and see
// time pass only then, so the runner never settles on a state that is half made.
type provider struct {
	*cloud.Cloud
	instances []*instance
	// active is the index of the instance that the clients are routed to.
	active int
	// failures has the first error of what runs in the background.
	failures chan error
	ledger   ledger
}

// instance is one balancer, in a namespace of its own.
type instance struct {
	*balancer.Balancer
	host *network.Host
}

// addCloud builds what a timeline's cloud needs, once the nodes are there.
func (w *world) addCloud() error {
	t := &w.job.Timeline
	if t.Cloud == nil {
		return nil
	}
	p := &provider{failures: make(chan error, 1), ledger: newLedger()}
	p.Cloud = cloud.New(cloud.Options{Seed: w.job.Seed, Now: w.Now, Observe: w.noteOperation})
	p.misbehave(timeline.CloudFaults{})
	w.cloud = p
	machines := map[string]balancer.MAC{}
	for _, name := range t.Nodes {
		machines[name] = balancer.MAC(w.nodes[name].net.MAC)
		if err := w.serveHealth(w.nodes[name]); err != nil {
			return fmt.Errorf("node %s: %w", name, err)
		}
	}
	err := w.addInstance(machines)
	if err == nil && slices.ContainsFunc(slices.Collect(t.Actions()), func(a timeline.Action) bool { return a.Failover }) {
		err = w.addInstance(machines)
	}
	if err != nil {
		return fmt.Errorf("the cloud's balancer: %w", err)
	}
	return w.addController(p.instances[0].host)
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

func (p *provider) fail(err error) {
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
	w.cloud.instances = append(w.cloud.instances, &instance{b, host})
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
			Interval: healthInterval, Timeout: healthTimeout,
			Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) { return w.dialHealth(ctx, host, to) },
		}))
	}()
	return w.cloud.Connect(b, func(e cloudapi.Endpoint) (balancer.MAC, bool) {
		mac, exists := machines[e.Node]
		return mac, exists
	})
}

func (w *world) dialHealth(ctx context.Context, from *network.Host, to netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(healthTimeoutCut, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if slices.Contains(w.cloud.ledger.cut, to.Addr()) {
			cancel()
		}
	}).Stop()
	return from.Dial(ctx, to)
}

// gateway returns the host by way of which an outside host reaches load balancer addresses.
func (w *world) gateway(o timeline.Outside) *network.Host {
	if o.Via == "" {
		return w.cloud.instances[w.cloud.active].host
	}
	return w.nodes[o.Via].net
}

func (p *provider) misbehave(f timeline.CloudFaults) {
	p.Set(cloud.Conditions{
		Latency: cloudLatency, Jitter: cloudJitter + time.Duration(f.Delay), Stalled: f.Stalled,
		Refuse: f.Refuse, LoseReply: f.LoseReply, Fail: f.Fail, MaxPending: f.MaxPending,
	})
}

// onCloud performs an action that needs a cloud.
func (w *world) onCloud(a timeline.Action) error {
	switch {
	case a.PutNode != nil:
		return w.apply(w.book.CloudNode(*a.PutNode, w.nodes[a.PutNode.Name].net.PodRanges))
	case a.CloudFaults != nil:
		w.cloud.misbehave(*a.CloudFaults)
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
