package netns

import (
	"errors"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

type cloud = live.Cloud

// addCloud builds what a timeline's cloud needs, once the nodes are there.
func (w *world) addCloud() (err error) {
	if w.job.Timeline.Cloud == nil {
		return nil
	}
	nodes := map[string]*network.Host{}
	for name, n := range w.nodes {
		nodes[name] = n.net
	}
	if w.cloud, err = live.NewCloud(w.job, w.Now, w.network, w.probes, nodes); err != nil {
		return err
	}
	return w.addController(w.cloud.Active())
}

// advanceCloud lets the cloud's time catch up with the world's, and records what that changed.
func (w *world) advanceCloud(h *history.History) error {
	if w.cloud == nil {
		return nil
	}
	changed, err := w.cloud.Advance(h, w.Now())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorded.Objects = append(w.recorded.Objects, changed...)
	return err
}

// gateway returns the host by way of which an outside host reaches load balancer addresses.
func (w *world) gateway(o timeline.Outside) *network.Host {
	if o.Via == "" {
		return w.cloud.Active()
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
	case !a.Failover:
		return errors.New("the cloud does not know this action")
	}
	var clients []*network.Host
	for _, o := range w.job.Timeline.Outside {
		if o.Via == "" {
			clients = append(clients, w.hosts[o.Name].net)
		}
	}
	return w.cloud.Failover(clients)
}
