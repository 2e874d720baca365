package runner

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// A canary is a change that the runner makes to objects of its own, and a flow that can show it. Each flip
// moves the flow to the next of a backend's ports, by way of every kind of object that its subject has.
const (
	firstCanaryPort = 9001
	canaryPorts     = 4
	// A target may finish one change after it shows. By the time that a second shows, it has.
	flipsPerCanary = 2
	canaryInterval = 9 * time.Millisecond
)

// CanaryPorts lists the ports on which the runner's own pods must listen.
func CanaryPorts() []timeline.Port {
	ports := make([]timeline.Port, canaryPorts)
	for i := range ports {
		ports[i] = timeline.Port{Protocol: timeline.TCP, Port: uint16(firstCanaryPort + i)}
	}
	return ports
}

// canaryBackend names the node's canary backend, and its Service. A node's own name could be too long a part.
func (n *node) canaryBackend() string {
	return fmt.Sprintf("%scanary-%d", timeline.ReservedPrefix, n.number)
}
func (n *node) canaryClient() string {
	return fmt.Sprintf("%sclient-%d", timeline.ReservedPrefix, n.number)
}
func (n *node) canaryPort() uint16 { return CanaryPorts()[n.flips%canaryPorts].Port }

// canaryFamilies lists the families that the timeline's flows use. A target may keep each in a loop of its own.
func canaryFamilies(t *timeline.Timeline) (families []timeline.Family) {
	for a := range t.Actions() {
		for _, f := range a.StartFlows {
			families = append(families, f.To.Family)
		}
	}
	slices.Sort(families)
	return slices.Compact(families)
}

// canary is one flow that is to show the flips.
type canary struct {
	// of has the count of flips, and host is where the target proves itself.
	of      *node
	host    string
	policy  bool
	traffic Traffic
	flow    int
	backend netip.Addr
}

// openCanary starts a flow of new connections that is to reach the pod. The caller closes its traffic.
func (r *run) openCanary(c canary, flow timeline.Flow, pod string, interval time.Duration) (*canary, error) {
	flow.Mode, flow.To.Protocol = timeline.New, timeline.TCP
	traffic, err := r.open(flow)
	if err != nil {
		return nil, err
	}
	traffic.View(func(f *history.Flow) { f.Canary = true })
	traffic.Pace(interval)
	addrs := r.h.Hosts[slices.IndexFunc(r.h.Hosts, func(h history.Host) bool { return h.Name == pod })].Addrs
	c.traffic, c.flow = traffic, len(r.opened)-1
	c.backend = addrs[slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Is6() == (flow.To.Family == timeline.IPv6) })]
	return &c, nil
}

func closeCanaries(canaries []*canary) {
	for _, c := range canaries {
		c.traffic.Close()
	}
}

// flip makes a change, and waits until each canary's flow shows it.
func (r *run) flip(canaries []*canary, change []timeline.Action) error {
	first := len(r.h.Canaries)
	for _, c := range canaries {
		r.h.Canaries = append(r.h.Canaries, history.Canary{
			Node: c.host, Flow: c.flow, Backend: netip.AddrPortFrom(c.backend, c.of.canaryPort()), Policy: c.policy, Start: r.world.Now(), End: history.Never,
		})
	}
	if err := r.doAll(change); err != nil {
		return err
	}
	records, shown := r.h.Canaries[first:], map[*canary]bool{}
	met, err := r.await(r.deadline(), func() bool {
		for i, c := range canaries {
			if !shown[c] && c.reached(&records[i]) {
				shown[c] = true
			}
		}
		return len(shown) == len(canaries)
	})
	for i := range records {
		records[i].End = r.world.Now()
	}
	if err == nil && !met {
		return errTargetDead
	}
	return err
}

func (c *canary) reached(record *history.Canary) (reached bool) {
	c.traffic.View(func(f *history.Flow) {
		for i := len(f.Probes) - 1; i >= 0 && !reached; i-- {
			p := &f.Probes[i]
			reached = p.Outcome == history.Answered && p.Done >= record.Start && len(p.Arrivals) > 0 && p.Arrivals[0].Backend == record.Backend
		}
	})
	return reached
}

func (r *run) doAll(actions []timeline.Action) error {
	for _, a := range actions {
		if err := r.world.Do(a); err != nil {
			return err
		}
	}
	return nil
}
