package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic/sockets"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/topology/network"
)

const (
	// A busy machine must not fail a check, so only one of a node that is cut off is given up early.
	healthTimeout    = 5 * time.Second
	healthTimeoutCut = 100 * time.Millisecond
)

// Cloud is a provider whose balancers are XDP programs, each in a namespace of its own.
type Cloud struct {
	*provider.Provider
	nodes map[string]*network.Host
	// instances has the namespace of each balancer, and active is the index of the one that the clients are routed to.
	instances []*network.Host
	active    int
	// failures has the first error of what runs in the background.
	failures chan error

	mu sync.Mutex
	// cut has the addresses of the nodes that the scenario has cut off.
	cut []netip.Addr
}

// NewCloud builds what a timeline's cloud needs, in front of the nodes of these names.
func NewCloud(job *runner.Job, now func() history.Time, n *network.Network, probes *sockets.Loop, nodes map[string]*network.Host) (*Cloud, error) {
	machines, names := map[string]balancer.MAC{}, map[[6]byte]string{}
	for name, node := range nodes {
		machines[name], names[[6]byte(node.MAC)] = balancer.MAC(node.MAC), name
	}
	c := &Cloud{Provider: provider.New(job, now, machines), nodes: nodes, failures: make(chan error, 1)}
	for name, node := range nodes {
		if err := n.In(node, func() error { return c.serveHealth(name) }); err != nil {
			return nil, fmt.Errorf("node %s: %w", name, err)
		}
	}
	for range provider.Instances(&job.Timeline) {
		exit, err := c.addInstance(n, job.Seed)
		if err != nil {
			return nil, fmt.Errorf("the cloud's balancer: %w", err)
		}
		probes.Follow(exit, names)
	}
	return c, nil
}

// Advance lets the cloud's time catch up. It returns the new versions of balancers, for the caller to put among the objects.
func (c *Cloud) Advance(h *history.History, now history.Time) ([]history.Object, error) {
	changed, err := c.Record(h, now)
	select {
	case failure := <-c.failures:
		err = errors.Join(failure, err)
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = nil
	for _, f := range h.Faults {
		if f.Kind == history.Partitioned && f.End == history.Never {
			c.cut = append(c.cut, c.nodes[f.Host].Addrs...)
		}
	}
	return changed, err
}

// serveHealth runs inside a node. It takes connections for as long as the node can be reached, whatever its target does.
func (c *Cloud) serveHealth(node string) error {
	listener, err := net.Listen("tcp", fmt.Sprint(":", history.NodeHealthPort))
	if err != nil {
		return err
	}
	go func() { // until the world ends
		conn, err := listener.Accept()
		for ; err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
		c.fail(fmt.Errorf("the health port of node %s: %w", node, err))
	}()
	return nil
}

func (c *Cloud) fail(err error) {
	select {
	case c.failures <- err:
	default:
	}
}

// addInstance returns the socket that gets what the new balancer sends.
func (c *Cloud) addInstance(n *network.Network, seed uint64) (exit int, err error) {
	host, err := n.AddBalancer()
	if err != nil {
		return -1, err
	}
	b, err := balancer.Load(balancer.Config{Seed: seed, MaxFlows: 1 << 17, ManualClock: true})
	if err != nil {
		return -1, err
	}
	c.instances = append(c.instances, host)
	if err := errors.Join(n.In(host, func() error { return b.Attach(host.Index) }), c.AddInstance(b)); err != nil {
		return -1, err
	}
	go func() {
		c.fail(b.Monitor(context.Background(), balancer.Monitoring{
			Interval: provider.HealthInterval, Timeout: healthTimeout,
			Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) { return c.dialHealth(ctx, host, to) },
		}))
	}()
	return n.Exit(host)
}

func (c *Cloud) dialHealth(ctx context.Context, from *network.Host, to netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(healthTimeoutCut, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if slices.Contains(c.cut, to.Addr()) {
			cancel()
		}
	}).Stop()
	return from.Dial(ctx, to)
}

// Active is the balancer that the clients are routed to.
func (c *Cloud) Active() *network.Host { return c.instances[c.active] }

// Failover routes the clients to the other of two balancers.
func (c *Cloud) Failover(clients []*network.Host) (err error) {
	c.active = 1 - c.active
	for _, client := range clients {
		err = errors.Join(err, client.RouteLoadBalancers(c.Active()))
	}
	return err
}
