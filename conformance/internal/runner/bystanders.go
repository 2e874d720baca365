package runner

import (
	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Bystanders are flows of the runner's own that go to no Service: from a pod to a pod, to its node and out of the cluster.
const (
	bystanderPort                              = 9009
	bystanderInterval, sparseBystanderInterval = 90 * time.Millisecond, time.Second
)

// BystanderPorts lists the ports that bystanders go to.
func BystanderPorts() []timeline.Port {
	return []timeline.Port{{Protocol: timeline.TCP, Port: bystanderPort}, {Protocol: timeline.UDP, Port: bystanderPort}}
}

// lastingNodes lists those that are there from the first step to the last.
func (r *run) lastingNodes() []string {
	t := &r.job.Timeline
	nodes := slices.DeleteFunc(slices.Clone(t.Nodes), t.IsLate)
	for a := range t.Actions() {
		nodes = slices.DeleteFunc(nodes, func(name string) bool { return name == a.RemoveNode })
	}
	return nodes
}

func (r *run) startBystanders() error {
	nodes := r.lastingNodes()
	if !r.job.Bystanders || len(nodes) == 0 {
		return nil
	}
	from, pod := r.nodes[nodes[0]], r.nodes[nodes[min(1, len(nodes)-1)]].canaryBackend()
	hosts, err := r.world.ServeBystanders(from.name)
	if err != nil {
		return err
	}
	for _, family := range r.families {
		for _, host := range append(hosts, pod) {
			for _, port := range BystanderPorts() {
				flow := timeline.Flow{From: from.canaryClient(), Mode: timeline.New, To: timeline.Destination{
					Via: timeline.Direct, Pod: host, Family: family, Protocol: port.Protocol, Port: port.Port,
				}}
				if err := r.startBystander(flow); err != nil {
					return err
				}
				if flow.Mode = timeline.Held; host == pod && port.Protocol == timeline.TCP {
					if err := r.startBystander(flow); err != nil {
						return err
					}
				}
			}
		}
	}
	r.paceBystanders(r.bystanderInterval())
	return nil
}

func (r *run) startBystander(flow timeline.Flow) error {
	flow.Name = fmt.Sprintf("bystander>%s %s", flow.To, flow.Mode)
	traffic, err := r.open(flow)
	if err == nil {
		traffic.View(func(f *history.Flow) { f.Canary, f.Bystander = true, true })
		r.bystanders = append(r.bystanders, traffic)
	}
	return err
}

func (r *run) bystanderInterval() time.Duration {
	if r.job.Sparse {
		return sparseBystanderInterval
	}
	return bystanderInterval
}

func (r *run) paceBystanders(interval time.Duration) {
	for _, b := range r.bystanders {
		b.Pace(interval)
	}
}

// awaitBystanders waits until their last probes have met their fate.
func (r *run) awaitBystanders() error {
	_, err := r.await(r.after(time.Hour), func() (done bool) { // every probe times out long before
		done = true
		for _, b := range r.bystanders {
			b.View(func(f *history.Flow) {
				done = done && !slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Outcome == history.Pending })
			})
		}
		return done
	})
	return err
}
