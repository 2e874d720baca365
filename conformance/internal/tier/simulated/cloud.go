package simulated

import (
	"errors"
	"fmt"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
)

// cloud is a world's. Those of its methods that every world calls take nil for none.
type cloud struct {
	*provider.Provider
	w         *world
	instances []*instance
	// active is the index of the instance that the clients are routed to.
	active int
	nodes  map[balancer.MAC]*node
}

func (w *world) addCloud() error {
	t := &w.job.Timeline
	if t.Cloud == nil {
		return nil
	}
	c, machines := &cloud{w: w, nodes: map[balancer.MAC]*node{}}, map[string]balancer.MAC{}
	for i, name := range t.Nodes {
		n, mac := w.nodes[name], balancer.MAC{2, 0, 0, 1, 0, byte(i + 1)}
		machines[name], c.nodes[mac] = mac, n
		n.net.Serve(&healthServer{host: n.net, port: history.NodeHealthPort})
	}
	w.cloud, c.Provider = c, provider.New(w.job, w.Now, machines)
	for range provider.Instances(t) {
		b, err := w.pool.balancer()
		if err != nil {
			return err
		}
		c.instances = append(c.instances, &instance{Balancer: b, w: w, host: w.newOutsider(), monitors: map[balancer.Check]*monitor{}})
		if err := c.AddInstance(b); err != nil {
			return err
		}
	}
	w.job.Builds[runner.ControllerRole] = runner.Build{Name: provider.ControllerName(w.job)}
	w.addComponent(history.CloudHost, w.api.newClient(false), subsetProgram(w.job, c.Provider, w.random.Uint64), everyFlow)
	return nil
}

func (c *cloud) close() (err error) {
	if c == nil {
		return nil
	}
	for _, in := range c.instances {
		err = errors.Join(err, c.w.pool.putBalancer(in.Balancer))
	}
	return err
}

func (c *cloud) record(h *history.History) {
	if c == nil {
		return
	}
	changed, err := c.Record(h, c.w.Now())
	c.w.recorded.Objects = append(c.w.recorded.Objects, changed...)
	c.w.fail(err)
	for _, in := range c.instances {
		in.follow()
	}
}

func (c *cloud) do(a timeline.Action) error {
	switch w := c.w; {
	case a.PutNode != nil:
		return w.writer.Apply(w.book.CloudNode(*a.PutNode, w.nodes[a.PutNode.Name].podRange[:w.families]))
	case a.CloudFaults != nil:
		c.Misbehave(*a.CloudFaults)
	case a.StartController:
		c.ControllerStarts()
		return w.Start(history.CloudHost, runner.ControllerRole)
	case a.StopController:
		return w.Stop(history.CloudHost, true)
	case a.Failover:
		c.active = 1 - c.active
	default:
		return errors.New("the cloud does not know this action")
	}
	return nil
}

// balance puts a frame through the balancer's program, and returns the node that it chose.
func (c *cloud) balance(frame []byte) *wire.Host {
	verdict, out, err := c.instances[c.active].Run(frame)
	if err != nil {
		c.w.fail(fmt.Errorf("the cloud's balancer: %w", err))
	}
	if err != nil || verdict != balancer.Forwarded || c.nodes[balancer.MAC(out)] == nil {
		return nil
	}
	n := c.nodes[balancer.MAC(out)]
	c.w.probes.Forwarded(out, n.Name)
	return n.net
}
