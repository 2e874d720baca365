package expect

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// policies holds the objects, beside pods, that decide what network policy allows.
type policies struct {
	all        store[networkPolicy]
	namespaces store[corev1.Namespace]
}

// add reports whether the object is one of them.
func (p *policies) add(o history.Object) (bool, error) {
	switch o.APIVersion + " " + o.Kind {
	case "networking.k8s.io/v1 NetworkPolicy":
		return true, p.all.add(o)
	case "v1 Namespace":
		return true, p.namespaces.add(o)
	}
	return false, nil
}

// enforces reports whether the timeline's NetworkPolicies are more than objects.
func (m *Model) enforces() bool { return m.h.Timeline.Runs(timeline.PolicyController) }

// Malformed lists the NetworkPolicies that are so at a moment, each as "namespace/name".
func (m *Model) Malformed(t history.Time) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(m.policies.all)) {
		if p := m.policies.all.at(name, t); p != nil && p.malformed {
			names = append(names, name)
		}
	}
	return names
}

// ruling is what policy says of a connection: may holds if some mix of versions allows it, and must if all do.
type ruling struct{ may, must bool }

var allowed = ruling{true, true}

// or is the ruling where it is open which of the two a target makes.
func (r ruling) or(o ruling) ruling { return ruling{r.may || o.may, r.must && o.must} }

// direct reads a pod's own address.
func (d *derivation) direct() reading {
	only := Set{d.addr: true}
	return reading{
		declared: true, keepsSource: d.host.Kind == history.Pod,
		backends: backends{candidates: only, eligible: only, serving: only, listed: only, alwaysUsable: true},
	}
}

// applyPolicies takes away the backends that policy forbids, and the claims to those that it may.
func (d *derivation) applyPolicies(e *Expectation) {
	if !d.enforces() || len(d.policies.all) == 0 || d.to.Via == timeline.HealthCheck {
		return
	}
	rulings := map[netip.AddrPort]ruling{}
	e.revokes = d.has(timeline.FeaturePolicyRevoke)
	e.policy = func(backend netip.AddrPort) ruling {
		if _, known := rulings[backend]; !known {
			rulings[backend] = d.rule(backend, e.KeepsSource)
		}
		return rulings[backend]
	}
	for _, backend := range slices.Concat(e.New.Sorted(), e.MayStay.Sorted()) {
		r := e.policy(backend)
		if r.must {
			continue
		}
		// A UDP flow may be on a backend that takes no new ones.
		if e.New[backend] || d.to.Protocol == timeline.UDP {
			e.MayFail, e.MustRefuse = true, false
		}
		if delete(e.Eligible, backend); !r.may {
			delete(e.New, backend)
		}
		if !r.may && e.revokes {
			delete(e.MayStay, backend)
		}
	}
	// A target may drop what a pod sends before it finds that nothing serves the address.
	if e.MustRefuse && !d.egress(d.addr).must {
		e.MustRefuse = false
	}
}

// rule judges a connection between its real ends. Where a node that does not know the one sees a
// stand-in for it, Kubernetes leaves open which counts.
func (d *derivation) rule(backend netip.AddrPort, keepsSource bool) ruling {
	if backend.Addr() == d.client {
		return allowed // no pod can block itself
	}
	entry, home := d.entry(), d.holder(backend.Addr()).Node
	out, in := d.egress(backend), d.ingress(d.client, backend)
	if entry != d.host.Node {
		out = out.or(d.egress(d.addr))
	}
	knowsClient := d.has(timeline.FeaturePolicyClient) && (entry == home || d.host.Kind == history.Pod && entry == d.host.Node)
	if !keepsSource && !knowsClient {
		for _, addr := range d.hosts[entry].Addrs {
			if addr.Is4() == d.client.Is4() {
				in = in.or(d.ingress(addr, backend))
			}
		}
	}
	return ruling{out.may && in.may, out.must && in.must}
}

// holder returns the pod or the node that has an address. A pod on a node's network counts as the node.
func (d *derivation) holder(addr netip.Addr) (holder history.Host) {
	if addr.IsLoopback() {
		return d.hosts[d.host.Node]
	}
	for _, host := range d.h.Hosts {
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

func (d *derivation) ingress(from netip.Addr, to netip.AddrPort) ruling {
	if d.isNodeOf(from, to.Addr()) {
		return allowed
	}
	return d.ruleOn(networkingv1.PolicyTypeIngress, to.Addr(), from, to.Port())
}

func (d *derivation) egress(to netip.AddrPort) ruling {
	r := d.ruleOn(networkingv1.PolicyTypeEgress, d.client, to.Addr(), to.Port())
	// The manual says that a pod always reaches its node, and the API says so only of the way back.
	r.may = r.may || d.isNodeOf(to.Addr(), d.client)
	return r
}

// ruleOn judges one end, over every version of both ends and every mix of the policies' versions.
func (d *derivation) ruleOn(direction networkingv1.PolicyType, subject, peer netip.Addr, port uint16) ruling {
	r := ruling{must: true}
	a := attempt{direction: direction, protocol: corev1.Protocol(d.to.Protocol), port: int32(port)}
	peers := d.parties(peer)
	for _, a.subject = range d.parties(subject) {
		if a.subject.pod == nil {
			// Nothing is promised of a pod that has no object, yet or any more.
			r = r.or(ruling{true, d.holder(subject).Kind != history.Pod})
			continue
		}
		inForce := d.inForce(a.subject.pod.Namespace)
		for _, a.peer = range peers {
			r = r.or(a.under(inForce))
		}
	}
	return r
}

// under judges the attempt, given each policy's versions. Policies only add up: a connection is
// allowed if one allows it, or if none isolates the pod.
func (a attempt) under(policies [][]*networkPolicy) ruling {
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
	return ruling{may: mayAllow || !mustIsolate, must: mustAllow || !mayIsolate}
}

// parties returns every version of whoever has the address. Whether a pod on
// its node's network counts as a pod is open, so such an address is also nobody's.
func (d *derivation) parties(addr netip.Addr) (all []party) {
	held := false
	for _, pods := range versions(d, d.pods, func(p *corev1.Pod) bool { return hasAddress(p, addr) }) {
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

func hasAddress(pod *corev1.Pod, addr netip.Addr) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && slices.ContainsFunc(pod.Status.PodIPs, func(ip corev1.PodIP) bool {
		own, err := netip.ParseAddr(ip.IP)
		return err == nil && own == addr
	})
}

// labelsOf returns each version of a namespace's labels. Its name is one of them, even where it has no object.
func (d *derivation) labelsOf(namespace string) (all []labels.Set) {
	name := labels.Set{corev1.LabelMetadataName: namespace}
	for _, objects := range versions(d, d.policies.namespaces, func(n *corev1.Namespace) bool { return n.Name == namespace }) {
		for _, n := range objects {
			all = append(all, labels.Merge(valueOr(n, corev1.Namespace{}).Labels, name))
		}
	}
	if len(all) == 0 {
		return []labels.Set{name}
	}
	return all
}

// inForce returns, for each policy of the namespace, the sound versions that may be in force. Nil stands for none.
func (d *derivation) inForce(namespace string) (all [][]*networkPolicy) {
	for _, stored := range d.policies.all {
		if slices.ContainsFunc(stored, func(v version[networkPolicy]) bool { return v.object != nil && v.object.namespace == namespace }) {
			all = append(all, d.soundVersions(stored, d.span))
			d.mixed = d.mixed || len(all[len(all)-1]) > 1
		}
	}
	return all
}

// soundVersions puts in the place of a malformed version those that it may have left in force.
func (d *derivation) soundVersions(stored []version[networkPolicy], span Span) (sound []*networkPolicy) {
	first := len(stored) - 1
	for first >= 0 && stored[first].at > span.From {
		first--
	}
	if first < 0 {
		sound, first = append(sound, nil), 0
	}
	for _, v := range stored[first:] {
		switch {
		case v.at > span.To:
		case v.object == nil || !v.object.malformed:
			sound = append(sound, v.object)
		case v.at <= span.From:
			sound = append(sound, d.soundVersions(stored, Span{d.caughtUp(v.at - 1), v.at - 1})...)
		}
	}
	return sound
}

// caughtUp returns the last moment, up to the given one, by which the policy controller had surely seen every change.
func (d *derivation) caughtUp(until history.Time) history.Time {
	for _, step := range slices.Backward(d.h.Steps) {
		if step.End > 0 && step.End <= until && PolicyProven(d.h, step) {
			return step.End
		}
	}
	return -1
}

// PolicyProven reports whether a canary showed, during the step, that network policy was up to date.
func PolicyProven(h *history.History, step history.Step) bool {
	return slices.ContainsFunc(h.Canaries, func(c history.Canary) bool { return c.Policy && step.Start <= c.Start && c.End <= step.End })
}
