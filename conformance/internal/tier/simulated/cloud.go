package simulated

import (
	"fmt"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/sim/wire"
)

// cloud implements world.Balancers.
type cloud struct {
	s         *substrate
	provider  *provider.Provider
	instances []*instance
	// active is the index of the instance that the clients are routed to.
	active int
	nodes  map[balancer.MAC]*node
}

func (s *substrate) AddBalancers(api *provider.Provider, count int) (world.Balancers, error) {
	c := &cloud{s: s, provider: api, nodes: map[balancer.MAC]*node{}}
	s.cloud = c
	for _, n := range s.nodes {
		c.nodes[balancer.MAC(n.mac)] = n
		n.net.Serve(&healthServer{host: n.net, port: history.NodeHealthPort})
	}
	for range count {
		b, err := s.pool.balancer()
		if err != nil {
			return nil, err
		}
		c.instances = append(c.instances, &instance{Balancer: b, environment: s.environment, host: s.newOutsider(), monitors: map[balancer.Check]*monitor{}})
		if err := api.AddInstance(b); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *cloud) Route(index int) error {
	c.active = index
	return nil
}

// follow makes the health checks match the balancers' members.
func (c *cloud) follow() {
	for _, in := range c.instances {
		in.follow()
	}
}

// balance puts a frame through the balancer's program, and returns the node that it chose.
func (c *cloud) balance(frame []byte) *wire.Host {
	verdict, out, err := c.instances[c.active].Run(frame)
	if err != nil {
		c.s.fail(fmt.Errorf("the cloud's balancer: %w", err))
	}
	if err != nil || verdict != balancer.Forwarded || c.nodes[balancer.MAC(out)] == nil {
		return nil
	}
	n := c.nodes[balancer.MAC(out)]
	c.s.probes.Forwarded(out, n.name)
	return n.net
}
