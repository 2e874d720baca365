package policy

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Model is the service.Filter of a timeline whose NetworkPolicies are enforced.
type Model struct {
	*oracle.Record
	policies oracle.Store[networkPolicy]
}

// New makes the Services' model respect NetworkPolicies, if the timeline has a policy engine.
func New(services *service.Model) *Model {
	m := &Model{services.Record, oracle.Keep[networkPolicy](services.Record, networkingv1.GroupName, "NetworkPolicy")}
	if m.H.Timeline.Runs(timeline.PolicyController) {
		services.Filter = m
	}
	return m
}

// Rule implements service.Filter.
func (m *Model) Rule(q *service.Query, backend netip.AddrPort) *rules.Rule {
	if d := (derivation{q, m.policies}); d.newborn(q.Client) != nil || d.newborn(backend.Addr()) != nil {
		return newPodIsIsolated
	}
	return deniedTrafficIsDropped
}

// derivation applies the policies to one query.
type derivation struct {
	*service.Query
	policies oracle.Store[networkPolicy]
}

// malformed lists the NetworkPolicies that are so at a moment, each as "namespace/name".
func (m *Model) malformed(t history.Time) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(m.policies)) {
		if p := m.policies.At(name, t); p != nil && p.malformed {
			names = append(names, name)
		}
	}
	return names
}

// Narrow implements service.Filter. It takes away the backends that policy forbids, and the claims to those that it may.
func (m *Model) Narrow(q *service.Query, e *service.Expectation) {
	d := &derivation{q, m.policies}
	if len(d.policies) == 0 || d.To.Via == timeline.HealthCheck {
		return
	}
	rulings := map[netip.AddrPort]oracle.Certainty{}
	e.Revokes = d.Has(timeline.FeaturePolicyRevoke)
	e.Permits = func(backend netip.AddrPort) oracle.Certainty {
		if _, known := rulings[backend]; !known {
			rulings[backend] = d.rule(backend, e.KeepsSource)
		}
		return rulings[backend]
	}
	for _, backend := range slices.Concat(e.New.Sorted(), e.MayStay.Sorted()) {
		r := e.Permits(backend)
		if r.Must {
			continue
		}
		// A UDP flow may be on a backend that takes no new ones.
		if e.New[backend] || d.To.Protocol == timeline.UDP {
			e.MayFail, e.MustRefuse = true, false
		}
		delete(e.Eligible, backend)
		if !r.May {
			delete(e.New, backend)
		}
		if !r.May && e.Revokes {
			delete(e.MayStay, backend)
		}
	}
	// A Gateway's own answers, such as a 404, need a way to it too.
	if d.To.Via == timeline.Gateway && !d.toGateway().Must {
		e.MayFail, e.MustRefuse = true, false
	}
	// A target may drop what a pod sends before it finds that nothing serves the address.
	if e.MustRefuse && !d.egress(d.Addr).Must {
		e.MustRefuse = false
	}
}

// rule judges a connection between its real ends. Where a node that does not know the one sees a
// stand-in for it, Kubernetes leaves open which counts.
func (d *derivation) rule(backend netip.AddrPort, keepsSource bool) oracle.Certainty {
	if d.To.Via == timeline.Gateway {
		return d.throughGateway(backend)
	}
	r := d.ruleBetween(backend, keepsSource)
	if backend.Addr() == d.Client {
		// No pod can block itself. But on its way through a Service, a packet leaves the pod and may get another source.
		return oracle.Certainty{May: true, Must: d.To.Via == timeline.Direct || d.Has(timeline.FeaturePolicyHairpin) || r.Must && d.ruleBetween(backend, false).Must}
	}
	return r
}

// throughGateway judges a connection that may be forwarded as it is, or end at a proxy which opens another. Only what holds either way is certain.
func (d *derivation) throughGateway(backend netip.AddrPort) oracle.Certainty {
	r := d.ruleBetween(backend, false)
	for _, proxy := range d.Hosts[timeline.GatewayRole.Host()].Addrs {
		if proxy.Is4() != backend.Addr().Is4() {
			continue
		}
		out, in := d.toGateway(), d.ingress(proxy, backend)
		r = r.Or(oracle.Certainty{May: out.May && in.May, Must: out.Must && in.Must})
	}
	return r
}

// toGateway judges the client's way to a Gateway's address, and to a proxy behind that, which may listen on any port.
func (d *derivation) toGateway() oracle.Certainty {
	r := d.egress(d.Addr)
	for _, proxy := range d.Hosts[timeline.GatewayRole.Host()].Addrs {
		if proxy.Is4() == d.Client.Is4() {
			r = r.Or(d.egress(netip.AddrPortFrom(proxy, 0)))
		}
	}
	return r
}

func (d *derivation) ruleBetween(backend netip.AddrPort, keepsSource bool) oracle.Certainty {
	entry, home := d.Entry(), d.holder(backend.Addr()).Node
	out, in := d.egress(backend), d.ingress(d.Client, backend)
	if entry != d.Host.Node {
		out = out.Or(d.egress(d.Addr))
	}
	knowsClient := d.Has(timeline.FeaturePolicyClient) && (entry == home || d.Host.Kind == history.Pod && entry == d.Host.Node)
	if !keepsSource && !knowsClient {
		for _, addr := range d.Hosts[entry].Addrs {
			if addr.Is4() == d.Client.Is4() {
				in = in.Or(d.ingress(addr, backend))
			}
		}
	}
	return oracle.Certainty{May: out.May && in.May, Must: out.Must && in.Must}
}

// holder returns the pod or the node that has an address. A pod on a node's network counts as the node.
func (d *derivation) holder(addr netip.Addr) (holder history.Host) {
	if addr.IsLoopback() {
		return d.Hosts[d.Host.Node]
	}
	for _, host := range d.H.Hosts {
		if holder.Kind != history.Node && (slices.Contains(host.Addrs, addr) || slices.Contains(host.Secondary, addr)) {
			holder = host
		}
	}
	return holder
}

func (d *derivation) isNodeOf(addr, pod netip.Addr) bool {
	holder := d.holder(addr)
	return holder.Kind == history.Node && holder.Node == d.holder(pod).Node
}

func (d *derivation) ingress(from netip.Addr, to netip.AddrPort) oracle.Certainty {
	if d.isNodeOf(from, to.Addr()) {
		return oracle.Certain()
	}
	return d.ruleOn(networkingv1.PolicyTypeIngress, to.Addr(), from, to.Port())
}

func (d *derivation) egress(to netip.AddrPort) oracle.Certainty {
	r := d.ruleOn(networkingv1.PolicyTypeEgress, d.Client, to.Addr(), to.Port())
	// The manual says that a pod always reaches its node, and the API says so only of the way back.
	r.May = r.May || d.isNodeOf(to.Addr(), d.Client)
	return r
}

// ruleOn judges one end, over every version of both ends and every mix of the policies' versions.
func (d *derivation) ruleOn(direction networkingv1.PolicyType, subject, peer netip.Addr, port uint16) oracle.Certainty {
	r := oracle.Certainty{Must: true}
	a := attempt{direction: direction, protocol: corev1.Protocol(d.To.Protocol), port: int32(port)}
	peers, omissions := d.parties(peer), d.omissions(peer)
	subjects := d.parties(subject)
	if born := d.newborn(subject); born != nil {
		// Its policies hold from its first packet, though what they allow may work only later.
		subjects, r.Must = born, false
	}
	for _, a.subject = range subjects {
		if a.subject.pod == nil {
			// Nothing is promised of a pod that has no object, yet or any more.
			r = r.Or(oracle.Certainty{May: true, Must: d.holder(subject).Kind != history.Pod})
			continue
		}
		inForce := d.inForce(a.subject.pod.Namespace)
		for _, a.peer = range peers {
			for _, a.omits = range omissions {
				r = r.Or(a.under(inForce))
			}
		}
	}
	return r
}

// omissions lists the ways in which the target may read a policy.
func (d *derivation) omissions(peer netip.Addr) []omission {
	all := []omission{{}}
	if !d.Has(timeline.FeaturePolicyEndPort) {
		all = append(all, omission{endPort: true})
	}
	if kind := d.holder(peer).Kind; !d.Has(timeline.FeaturePolicyPodBlocks) && (kind == history.Pod || kind == history.Node) {
		// Leaving out more only allows less, so the two extremes cover all between.
		all = append(all, omission{endPort: len(all) > 1, blocks: true})
	}
	return all
}

// under judges the attempt, given each policy's versions. Policies only add up: a connection is
// allowed if one allows it, or if none isolates the pod.
func (a attempt) under(policies [][]*networkPolicy) oracle.Certainty {
	var mayAllow, mustAllow, mayIsolate, mustIsolate bool
	for _, versions := range policies {
		isolating, allowing := 0, 0
		for _, p := range versions {
			if p.allows(a) {
				allowing++
			} else if p.isolates(a) {
				isolating++
			}
		}
		mayAllow, mustAllow = mayAllow || allowing > 0, mustAllow || allowing == len(versions)
		mayIsolate, mustIsolate = mayIsolate || isolating > 0, mustIsolate || isolating == len(versions)
	}
	return oracle.Certainty{May: mayAllow || !mustIsolate, Must: mustAllow || !mayIsolate}
}

// parties returns every version of the pod that has the address. Whether a pod on
// its node's network counts as a pod is open, so such an address also counts as no pod's.
func (d *derivation) parties(addr netip.Addr) (all []party) {
	held := false
	for _, pods := range oracle.Versions(&d.Window, d.Pods, func(p *corev1.Pod) bool { return hasAddress(p, addr) }) {
		held = held || !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p == nil || p.Spec.HostNetwork })
		for _, pod := range pods {
			if pod == nil {
				continue
			}
			for _, set := range d.labelsOf(pod.Namespace) {
				all = append(all, party{addr, pod, set})
			}
		}
	}
	if !held {
		all = append(all, party{addr: addr})
	}
	return all
}

// newborn returns every version of a pod that has got the address within the span, as its first holder, and still has it. Otherwise it returns nil.
func (d *derivation) newborn(addr netip.Addr) (all []party) {
	host := d.holder(addr)
	if host.Kind != history.Pod || slices.ContainsFunc(d.H.Hosts, func(h history.Host) bool { return h.Name != host.Name && slices.Contains(h.Addrs, addr) }) {
		return nil
	}
	for _, pods := range oracle.Versions(&d.Window, d.Pods, func(p *corev1.Pod) bool { return p.Name == host.Name }) {
		first, last := pods[0], pods[len(pods)-1]
		if first != nil && hasAddress(first, addr) || last == nil {
			return nil
		}
		for _, pod := range slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return p == nil }) {
			for _, set := range d.labelsOf(pod.Namespace) {
				all = append(all, party{addr, pod, set})
			}
		}
	}
	return all
}

func hasAddress(pod *corev1.Pod, addr netip.Addr) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && slices.ContainsFunc(pod.Status.PodIPs, func(ip corev1.PodIP) bool {
		own, err := netip.ParseAddr(ip.IP)
		return err == nil && own == addr
	})
}

// labelsOf returns each version of a namespace's labels. Its name is one of them, even where it has no object.
func (d *derivation) labelsOf(namespace string) (all []labels.Set) {
	name := labels.Set{corev1.LabelMetadataName: namespace}
	for _, objects := range oracle.Versions(&d.Window, d.Namespaces, func(n *corev1.Namespace) bool { return n.Name == namespace }) {
		for _, n := range objects {
			all = append(all, labels.Merge(oracle.ValueOr(n, corev1.Namespace{}).Labels, name))
		}
	}
	if len(all) == 0 {
		return []labels.Set{name}
	}
	return all
}

// inForce returns, for each policy of the namespace, the sound versions that may be in force. Nil stands for none.
func (d *derivation) inForce(namespace string) (all [][]*networkPolicy) {
	for _, stored := range d.policies {
		if slices.ContainsFunc(stored, func(v oracle.Version[networkPolicy]) bool { return v.Object != nil && v.Object.namespace == namespace }) {
			all = append(all, d.soundVersions(stored, d.Span))
			d.Mixed = d.Mixed || len(all[len(all)-1]) > 1
		}
	}
	return all
}

// soundVersions puts in the place of a malformed version those that it may have left in force.
func (d *derivation) soundVersions(stored []oracle.Version[networkPolicy], span oracle.Span) (sound []*networkPolicy) {
	first := len(stored) - 1
	for first >= 0 && stored[first].At > span.From {
		first--
	}
	if first < 0 {
		sound, first = append(sound, nil), 0
	}
	for _, v := range stored[first:] {
		switch {
		case v.At > span.To:
		case v.Object == nil || !v.Object.malformed:
			sound = append(sound, v.Object)
		case v.At <= span.From:
			sound = append(sound, d.soundVersions(stored, oracle.Span{From: d.caughtUp(v.At - 1), To: v.At - 1})...)
		}
	}
	return sound
}

// caughtUp returns the last moment, up to the given one, by which the policy controller had surely seen every change.
func (d *derivation) caughtUp(until history.Time) history.Time {
	for _, step := range slices.Backward(d.H.Steps) {
		if step.End > 0 && step.End <= until && proven(d.H, step) {
			return step.End
		}
	}
	return -1
}

// proven reports whether a canary showed, during the step, that network policy was up to date.
func proven(h *history.History, step history.Step) bool {
	return slices.ContainsFunc(h.Canaries, func(c history.Canary) bool { return c.Policy && step.Start <= c.Start && c.End <= step.End })
}
