package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/topology/network"
)

const (
	// A busy machine must not fail a check, so only one of a node that is cut off is given up early.
	healthTimeout    = 5 * time.Second
	healthTimeoutCut = 100 * time.Millisecond
)

// Balancers implements world.Balancers with XDP programs, each in a namespace of its own.
type Balancers struct {
	// instances has the namespace of each balancer, and clients are the outside hosts behind them.
	instances, clients []*network.Host
	nodes              map[string]*network.Host
	// failures has the first error of what runs in the background.
	failures chan error

	mu sync.Mutex
	// cut has the addresses of the nodes that the scenario has cut off.
	cut map[netip.Addr]bool
}

// NewBalancers puts so many balancers in front of the nodes of these names, and hands each to the cloud.
func (n *Network) NewBalancers(cloud *provider.Provider, count int, seed uint64, nodes map[string]*network.Host) (*Balancers, error) {
	c := &Balancers{nodes: nodes, failures: make(chan error, 1), cut: map[netip.Addr]bool{}}
	names := map[[6]byte]string{}
	for name, node := range nodes {
		names[[6]byte(node.MAC)] = name
		if err := n.In(node, func() error { return c.serveHealth(name) }); err != nil {
			return nil, fmt.Errorf("node %s: %w", name, err)
		}
	}
	for range count {
		exit, err := c.addInstance(n.Network, cloud, seed)
		if err != nil {
			return nil, fmt.Errorf("the cloud's balancer: %w", err)
		}
		n.Probes.Follow(exit, names)
	}
	return c, nil
}

// Err returns a failure of the balancers themselves, once.
func (c *Balancers) Err() error {
	select {
	case failure := <-c.failures:
		return failure
	default:
		return nil
	}
}

// Partition tells the health checks whether a node is cut off.
func (c *Balancers) Partition(node *network.Host, cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, addr := range node.Addrs {
		c.cut[addr] = cut
	}
}

// serveHealth runs inside a node. It takes connections for as long as the node can be reached, whatever its target does.
func (c *Balancers) serveHealth(node string) error {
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

func (c *Balancers) fail(err error) {
	select {
	case c.failures <- err:
	default:
	}
}

// addInstance returns the socket that gets what the new balancer sends.
func (c *Balancers) addInstance(n *network.Network, cloud *provider.Provider, seed uint64) (exit int, err error) {
	host, err := n.AddBalancer()
	if err != nil {
		return -1, err
	}
	b, err := balancer.Load(balancer.Config{Seed: seed, MaxFlows: 1 << 17, ManualClock: true})
	if err != nil {
		return -1, err
	}
	c.instances = append(c.instances, host)
	if err := errors.Join(n.In(host, func() error { return b.Attach(host.Index) }), cloud.AddInstance(b)); err != nil {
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

func (c *Balancers) dialHealth(ctx context.Context, from *network.Host, to netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(healthTimeoutCut, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.cut[to.Addr()] {
			cancel()
		}
	}).Stop()
	return from.Dial(ctx, to)
}

// AddClient adds an outside host that reaches load balancer addresses by way of the first balancer.
func (c *Balancers) AddClient(n *Network) (*network.Host, error) {
	client, err := n.AddOutside(c.instances[0])
	c.clients = append(c.clients, client)
	return client, err
}

// Instance returns the namespace of a balancer.
func (c *Balancers) Instance(index int) *network.Host { return c.instances[index] }

// Route implements world.Balancers.
func (c *Balancers) Route(index int) (err error) {
	for _, client := range c.clients {
		err = errors.Join(err, client.RouteLoadBalancers(c.instances[index]))
	}
	return err
}
