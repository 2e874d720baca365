package runner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// weightSample is how many probes show a flow's weights. It tells a part of 70% from one of 50% nearly always.
const weightSample = 700

// settleControllers waits until the gateway and members controllers have written all that the step asks of them.
func (r *run) settleControllers(record *history.Step) error {
	t := &r.job.Timeline
	// The canary needs a node whose target is at work.
	i := slices.IndexFunc(t.Nodes, func(name string) bool { return r.nodes[name].attentive() })
	if !t.Runs(timeline.GatewayController) && !t.Runs(timeline.MembersController) || r.controllersPaused() || i < 0 {
		return nil
	}
	// The canary comes after the status, lest it heal a missed update. An old event that it flushes out may change the status again.
	met, err := r.awaitStatus(record)
	if err == nil {
		err = r.gatewayCanary(r.nodes[t.Nodes[i]])
	}
	if err == nil && met {
		_, err = r.awaitStatus(record)
	}
	return err
}

func (r *run) awaitStatus(record *history.Step) (bool, error) {
	deadline := r.deadline()
	if slices.ContainsFunc(r.flows, func(t *tracker) bool { return t.givenUp }) || r.statusMissed {
		deadline = r.after(patience) // the run has failed already
	}
	met, err := r.await(deadline, func() bool {
		record.StatusDue = r.world.Now()
		return r.model.Misreported(record.StatusDue) == nil
	})
	r.statusMissed = r.statusMissed || !met
	return met, err
}

// gatewayCanary makes the gateway controller prove that it is at work and up to date. Each flip changes a grant,
// a Service, its slice and a route, so that traffic follows only once the controller has taken in all four.
func (r *run) gatewayCanary(n *node) error {
	c := r.nodes[timeline.GatewayController.Host()]
	if c == nil || !c.unproven && !c.behind {
		return nil
	}
	c.unproven, c.behind = false, false
	for _, name := range r.job.Timeline.Nodes {
		r.nodes[name].behind = true
	}
	family := r.families[0]
	if c.flips == 0 {
		if err := r.doAll(canaryGateway(family)); err != nil {
			return err
		}
	}
	traffic, err := r.open(timeline.Flow{
		Name: fmt.Sprintf("gateway canary #%d", c.flips/flipsPerCanary+1), From: n.canaryClient(), Mode: timeline.New,
		To: timeline.Destination{Via: timeline.Gateway, Service: gatewayCanary, Family: family, Protocol: timeline.TCP, Port: canaryPort},
	})
	if err != nil {
		return err
	}
	defer traffic.Close()
	traffic.View(func(f *history.Flow) { f.Canary = true })
	traffic.Pace(canaryInterval / 2)
	addrs := r.h.Hosts[slices.IndexFunc(r.h.Hosts, func(h history.Host) bool { return h.Name == n.canary() })].Addrs
	backend := addrs[slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Is6() == (family == timeline.IPv6) })]
	b := &bird{node: c, traffic: traffic, flow: len(r.opened) - 1, backend: backend}
	for range flipsPerCanary {
		if err := r.flipGateway(b, n.canary(), family); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) flipGateway(b *bird, pod string, family timeline.Family) error {
	b.flips++
	r.h.Canaries = append(r.h.Canaries, history.Canary{
		Node: b.name, Flow: b.flow, Backend: netip.AddrPortFrom(b.backend, b.canaryPort()), Start: r.world.Now(), End: history.Never,
	})
	proof := &r.h.Canaries[len(r.h.Canaries)-1]
	if err := r.doAll(canaryRoute(b.node, pod, family)); err != nil {
		return err
	}
	met, err := r.await(r.deadline(), func() bool { return b.sang(proof) })
	if proof.End = r.world.Now(); err == nil && !met {
		return errTargetDead
	}
	return err
}

func (r *run) doAll(actions []timeline.Action) error {
	for _, a := range actions {
		if err := r.world.Do(a); err != nil {
			return err
		}
	}
	return nil
}

// gatewayCanary names the canary's class, Gateway, grant and route, and the route's namespace.
const gatewayCanary = timeline.ReservedPrefix + "canary"

func canaryObject(kind, namespace, spec string) timeline.Action {
	return timeline.Action{Apply: fmt.Appendf(nil, `{"apiVersion":"gateway.networking.k8s.io/v1","kind":%q,"metadata":{"name":%q,"namespace":%q},"spec":%s}`,
		kind, gatewayCanary, namespace, spec)}
}

func canaryGateway(family timeline.Family) []timeline.Action {
	return []timeline.Action{
		{Apply: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, gatewayCanary)},
		canaryObject("GatewayClass", "", fmt.Sprintf(`{"controllerName":%q}`, expect.GatewayController)),
		canaryObject("Gateway", timeline.Namespace, fmt.Sprintf(`{"gatewayClassName":%[1]q,"addresses":[{"value":"$(address.%[1]s.%[2]s)"}],`+
			`"listeners":[{"name":"tcp","protocol":"TCP","port":%[3]d,"allowedRoutes":{"namespaces":{"from":"All"}}}]}`, gatewayCanary, family, canaryPort)),
	}
}

func canaryRoute(c *node, pod string, family timeline.Family) []timeline.Action {
	service := fmt.Sprintf("%sbackend-%d", timeline.ReservedPrefix, c.flips%2)
	port := func(number uint16) []timeline.Port {
		return []timeline.Port{{Name: fmt.Sprint("flip-", c.flips), Protocol: timeline.TCP, Port: number}}
	}
	return []timeline.Action{
		{PutService: &timeline.Service{Name: service, Type: timeline.ClusterIP, Families: []timeline.Family{family}, Ports: port(canaryPort)}},
		{PutSlice: &timeline.Slice{
			Name: service + "." + strings.ToLower(string(family)), Service: service, Family: family, Ports: port(c.canaryPort()),
			Endpoints: []timeline.Endpoint{{Pod: pod, State: timeline.Ready}},
		}},
		canaryObject("ReferenceGrant", timeline.Namespace, fmt.Sprintf(
			`{"from":[{"group":"gateway.networking.k8s.io","kind":"TCPRoute","namespace":%q}],"to":[{"group":"","kind":"Service","name":%q}]}`, gatewayCanary, service)),
		canaryObject("TCPRoute", gatewayCanary, fmt.Sprintf(
			`{"parentRefs":[{"namespace":%[1]q,"name":%[2]q}],"rules":[{"backendRefs":[{"namespace":%[1]q,"name":%[3]q,"port":%[4]d}]}]}`,
			timeline.Namespace, gatewayCanary, service, canaryPort)),
	}
}

// sampleWeights waits for enough probes of each flow whose weights the step has changed. It comes after the mark, from which they count.
func (r *run) sampleWeights() error {
	var flows []*tracker
	now := r.world.Now()
	for _, t := range r.flows {
		t.traffic.View(func(f *history.Flow) {
			if expect.Independent(f) && f.Fresh() && t.need > 0 && !t.lenient && !t.givenUp && r.model.Expect(f, expect.At(now)).Parts() != nil {
				t.need, t.streak, t.seen, flows = max(t.need, weightSample), expect.Streak{}, 0, append(flows, t)
			}
		})
	}
	if len(flows) == 0 {
		return nil
	}
	return r.settle(flows)
}
