package world

import (
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/datapath/balancer"
)

// cloud is a cloud's API, with the balancers that it programs.
type cloud struct {
	*provider.Provider
	balancers Balancers
	// active is the index of the balancer that the clients are routed to.
	active int
}

// addCloud comes after the nodes.
func (w *World) addCloud() error {
	machines := map[string]balancer.MAC{}
	for name, n := range w.nodes.byName {
		machines[name] = balancer.MAC(n.MAC())
	}
	api := provider.New(w.job, w.Now, machines)
	balancers, err := w.substrate.AddBalancers(api, provider.Instances(&w.job.Timeline))
	if err != nil {
		return err
	}
	w.cloud = &cloud{Provider: api, balancers: balancers}
	return nil
}

func (c *cloud) failover() error {
	c.active = 1 - c.active
	return c.balancers.Route(c.active)
}
