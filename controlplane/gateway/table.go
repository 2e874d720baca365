package gateway

import (
	"cmp"
	"crypto/tls"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// table routes the requests to one port of one Gateway. It never changes once it is in use.
type table struct {
	port gatewayv1.PortNumber
	// secure means that its clients speak TLS.
	secure bool
	// hosts has one entry for each listener, the most specific first.
	hosts []virtualHost
}

type virtualHost struct {
	hostname string
	// relays means that it carries a stream, and no requests. Terminates means that it ends TLS, with the certificates.
	relays, terminates bool
	certificates       []tls.Certificate
	// entries are in order of precedence.
	entries []entry
}

// entry is one match of one rule, for one of its route's hostnames.
type entry struct {
	hostname string
	match
	*action
}

// action is what a rule does with a request.
type action struct {
	// broken means that the rule asks for what the proxy cannot do. Its requests fail, lest they skip a filter.
	broken  bool
	rule    gatewayv1.HTTPRouteRule
	choices []choice
	total   uint64
}

// choice is one backend of a rule.
type choice struct {
	weight    uint64
	invalid   bool
	endpoints []netip.AddrPort
}

func (p *Planner) newTable(g *gatewayv1.Gateway, listeners []*listener) *table {
	t := &table{port: listeners[0].Port, secure: secure(listeners[0].Listener)}
	for _, l := range listeners {
		host := virtualHost{
			hostname: string(ptr.Deref(l.Hostname, "")), relays: l.Protocol == gatewayv1.TLSProtocolType, terminates: terminates(l.Listener), certificates: l.certificates,
		}
		for _, rt := range l.routes {
			host.entries = append(host.entries, p.entries(g, rt)...)
		}
		// Routes are in order of age and rules in their own, which settles the ties.
		slices.SortStableFunc(host.entries, func(a, b entry) int { return cmp.Or(bySpecificity(a.hostname, b.hostname), a.compare(b.match)) })
		t.hosts = append(t.hosts, host)
	}
	slices.SortStableFunc(t.hosts, func(a, b virtualHost) int { return bySpecificity(a.hostname, b.hostname) })
	return t
}

// bySpecificity puts exact hostnames before wildcards, and longer wildcards before shorter.
func bySpecificity(a, b string) int {
	exact := func(hostname string) bool { return hostname != "" && hostname[0] != '*' }
	return cmp.Or(trueFirst(exact(a), exact(b)), cmp.Compare(len(b), len(a)))
}

func (p *Planner) entries(g *gatewayv1.Gateway, rt *route) (entries []entry) {
	hostnames := rt.hostnames
	if len(hostnames) == 0 {
		hostnames = []gatewayv1.Hostname{""}
	}
	for _, rule := range rt.rules {
		if unsupportedMatch(rule) != "" {
			continue
		}
		a := &action{rule: rule, broken: unsupportedAction(rule) != ""}
		for _, b := range p.resolve(rt, rule.BackendRefs) {
			a.choices, a.total = append(a.choices, choice{b.weight, b.reason != "", p.endpoints(g, b)}), a.total+b.weight
		}
		for _, m := range matchesOf(rule) {
			for _, hostname := range hostnames {
				entries = append(entries, entry{string(hostname), m, a})
			}
		}
	}
	return entries
}

// endpoints returns where a backend's requests go: to its ready endpoints, or else to those that terminate and still
// serve. Of a NetworkService's, only the nearest count.
func (p *Planner) endpoints(g *gatewayv1.Gateway, b backend) []netip.AddrPort {
	var family corev1.IPFamily
	if service := p.services[b.name]; b.is(reconcile.Services) && service != nil && len(service.Spec.IPFamilies) > 0 {
		family = p.reachableFamily(service.Spec.IPFamilies)
	}
	var chosen []netip.AddrPort
	best := 0
	for _, s := range p.sources(b) {
		for _, e := range s.Endpoints {
			addr, rank := usable(e)
			if rank == 0 || family != "" && familyOf(addr) != family {
				continue
			}
			if b.is(networkServices) {
				rank += nearness(g.Labels[locationLabel], ptr.Deref(e.Zone, ""))
			}
			if rank > best {
				best, chosen = rank, nil
			}
			if rank == best {
				chosen = append(chosen, netip.AddrPortFrom(addr, uint16(s.port)))
			}
		}
	}
	slices.SortFunc(chosen, netip.AddrPort.Compare)
	return slices.Compact(chosen)
}

// reachableFamily prefers a family in which the proxy has an address.
func (p *Planner) reachableFamily(families []corev1.IPFamily) corev1.IPFamily {
	return families[max(slices.IndexFunc(families, func(f corev1.IPFamily) bool { return p.proxyAddress(f).IsValid() }), 0)]
}

// usable ranks an endpoint: 2 if it is ready, 1 if it is a last resort, and else 0.
func usable(e discoveryv1.Endpoint) (addr netip.Addr, rank int) {
	if len(e.Addresses) == 0 {
		return addr, 0
	}
	addr, err := netip.ParseAddr(e.Addresses[0])
	switch c := e.Conditions; {
	case err != nil || !addr.IsGlobalUnicast():
		return addr, 0
	case ptr.Deref(c.Ready, true):
		return addr, 2
	case ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false):
		return addr, 1
	}
	return addr, 0
}

// nearness counts the leading parts that two locations share. It is 2 for eu.de.fra and eu.de.ber.
func nearness(a, b string) (shared int) {
	if a == "" {
		return 0
	}
	ours, theirs := strings.Split(a, "."), strings.Split(b, ".")
	for shared < min(len(ours), len(theirs)) && ours[shared] == theirs[shared] {
		shared++
	}
	return shared
}
