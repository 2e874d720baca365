package runner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Each node has a canary Service, with a client and a backend of its own. A flip
// renames the Service's port and moves its slice to the next backend port, so
// it shows only once the target has taken in both kinds of event.
const (
	canaryPort      = 80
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

// canary names the node's canary Service, slice and backend. A node's own name could be too long a part.
func (n *node) canary() string { return fmt.Sprintf("%scanary-%d", timeline.ReservedPrefix, n.number) }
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

func (r *run) canarySetup(n *node) []timeline.Action {
	return append([]timeline.Action{r.canaryPod(n.canaryClient(), n), r.canaryPod(n.canary(), n)}, r.canaryObjects(n)...)
}

func (r *run) canaryObjects(n *node) []timeline.Action {
	port := func(number uint16) []timeline.Port {
		return []timeline.Port{{Name: fmt.Sprint("flip-", n.flips), Protocol: timeline.TCP, Port: number}}
	}
	actions := []timeline.Action{{PutService: &timeline.Service{Name: n.canary(), Type: timeline.ClusterIP, Families: r.families, Ports: port(canaryPort)}}}
	for _, family := range r.families {
		actions = append(actions, timeline.Action{PutSlice: &timeline.Slice{
			Name: n.canary() + "." + strings.ToLower(string(family)), Service: n.canary(), Family: family, Ports: port(n.canaryPort()),
			Endpoints: []timeline.Endpoint{{Pod: n.canary(), State: timeline.Ready}},
		}})
	}
	return actions
}

// canaries makes each target prove that it is at work and up to date, if that
// is in doubt and matters. It returns the nodes whose targets had restarted or been deaf.
func (r *run) canaries() (restarted []string, err error) {
	var birds []*bird
	for _, name := range r.job.Timeline.Nodes {
		n := r.nodes[name]
		inUse := r.flowsStartNext() || slices.ContainsFunc(r.flows, func(t *tracker) bool { return t.handledBy([]string{name}) })
		if !n.attentive() || !n.unproven && (!n.behind || !inUse) {
			continue
		}
		if n.unproven {
			restarted = append(restarted, name)
		}
		n.unproven, n.behind = false, false
		for _, family := range r.families {
			b, err := r.newBird(n, family)
			if err != nil {
				return nil, err
			}
			birds = append(birds, b)
		}
	}
	for _, b := range birds {
		b.traffic.Pace(max(canaryInterval, time.Duration(len(birds))*time.Millisecond))
		defer b.traffic.Close()
	}
	for range flipsPerCanary {
		if err := r.flip(birds); err != nil {
			return nil, err
		}
	}
	return restarted, nil
}

// flowsStartNext reports whether the next step starts flows. Their first probes are held to the state that a canary has shown by then.
func (r *run) flowsStartNext() bool {
	rest := r.job.Timeline.Steps[len(r.h.Steps)-1:]
	return len(rest) > 0 && slices.ContainsFunc(rest[0].Do, func(a timeline.Action) bool { return a.StartFlows != nil })
}

// bird is one node's canary flow in one family.
type bird struct {
	*node
	traffic Traffic
	flow    int
	backend netip.Addr
	// proof is the index of its present record in the history.
	proof int
}

func (r *run) newBird(n *node, family timeline.Family) (*bird, error) {
	traffic, err := r.open(timeline.Flow{
		Name: fmt.Sprintf("%s canary on %s #%d", family, n.name, n.flips/flipsPerCanary+1), From: n.canaryClient(), Mode: timeline.New,
		To: timeline.Destination{Via: timeline.ClusterIP, Service: n.canary(), Family: family, Protocol: timeline.TCP, Port: canaryPort},
	})
	if err != nil {
		return nil, err
	}
	traffic.View(func(f *history.Flow) { f.Canary = true })
	backend := r.h.Hosts[slices.IndexFunc(r.h.Hosts, func(h history.Host) bool { return h.Name == n.canary() })]
	addr := backend.Addrs[slices.IndexFunc(backend.Addrs, func(a netip.Addr) bool { return a.Is6() == (family == timeline.IPv6) })]
	return &bird{node: n, traffic: traffic, flow: len(r.opened) - 1, backend: addr}, nil
}

func (r *run) flip(birds []*bird) error {
	var actions []timeline.Action
	for i, b := range birds {
		if i == 0 || birds[i-1].node != b.node {
			b.flips++
			actions = append(actions, r.canaryObjects(b.node)...)
		}
		b.proof = len(r.h.Canaries)
		r.h.Canaries = append(r.h.Canaries, history.Canary{
			Node: b.name, Flow: b.flow, Backend: netip.AddrPortFrom(b.backend, b.canaryPort()), Start: r.world.Now(), End: history.Never,
		})
	}
	return r.awaitBirds(birds, actions)
}

// awaitBirds makes a change, and waits until each bird's flow shows it.
func (r *run) awaitBirds(birds []*bird, change []timeline.Action) error {
	for _, a := range change {
		if err := r.world.Do(a); err != nil {
			return err
		}
	}
	waiting := slices.Clone(birds)
	met, err := r.await(r.deadline(), func() bool {
		waiting = slices.DeleteFunc(waiting, func(b *bird) bool { return b.sang(&r.h.Canaries[b.proof]) })
		return len(waiting) == 0
	})
	for _, b := range birds {
		r.h.Canaries[b.proof].End = r.world.Now()
	}
	if err == nil && !met {
		return errTargetDead
	}
	return err
}

func (b *bird) sang(c *history.Canary) (reached bool) {
	b.traffic.View(func(f *history.Flow) {
		for i := len(f.Probes) - 1; i >= 0 && !reached; i-- {
			p := &f.Probes[i]
			reached = p.Outcome == history.Answered && p.Done >= c.Start && len(p.Arrivals) > 0 && p.Arrivals[0].Backend == c.Backend
		}
	})
	return reached
}
