package live

import (
	"errors"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic/sockets"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/topology/network"
)

// Cloud is a provider with its balancers, for the tier kind.
type Cloud struct {
	*provider.Provider
	balancers *Balancers
	active    int
}

// NewCloud builds what a timeline's cloud needs, in front of the nodes of these names.
func NewCloud(job *runner.Job, now func() history.Time, n *network.Network, probes *sockets.Loop, nodes map[string]*network.Host) (c *Cloud, err error) {
	machines := map[string]balancer.MAC{}
	for name, node := range nodes {
		machines[name] = balancer.MAC(node.MAC)
	}
	c = &Cloud{Provider: provider.New(job, now, machines)}
	c.balancers, err = (&Network{n, probes}).NewBalancers(c.Provider, provider.Instances(&job.Timeline), job.Seed, nodes)
	return c, err
}

// Advance lets the cloud's time catch up. It returns the new versions of balancers, for the caller to put among the objects.
func (c *Cloud) Advance(h *history.History, now history.Time) ([]history.Object, error) {
	changed, err := c.Record(h, now)
	for _, f := range h.Faults {
		if f.Kind == history.Partitioned {
			c.balancers.Partition(c.balancers.nodes[f.Host], f.End == history.Never)
		}
	}
	return changed, errors.Join(c.balancers.Err(), err)
}

// Active is the balancer that the clients are routed to.
func (c *Cloud) Active() *network.Host { return c.balancers.Instance(c.active) }

// Failover routes the clients to the other of two balancers.
func (c *Cloud) Failover(clients []*network.Host) error {
	c.active, c.balancers.clients = 1-c.active, clients
	return c.balancers.Route(c.active)
}
