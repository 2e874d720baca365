package gateway

import (
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Decision is what becomes of one request: either it goes to Backend, or the proxy answers with Status.
type Decision struct {
	Backend netip.AddrPort
	Status  int

	// entry is the one that matched, if any, and port the listener's.
	entry *entry
	port  gatewayv1.PortNumber
}

// Decide routes a request that came to one of the proxy's ports. It depends on
// nothing but the Gateway's last plan, the request and the numbers that it draws.
func (p *Planner) Decide(port uint16, r *http.Request, random *rand.Rand) Decision {
	t := p.tableOf(port)
	host := t.host(hostnameOf(r))
	switch {
	case host == nil || t.secure != (r.TLS != nil):
		return Decision{Status: http.StatusNotFound}
	case t.secure && (host != t.host(strings.ToLower(r.TLS.ServerName)) || host.relays):
		return Decision{Status: http.StatusMisdirectedRequest}
	case t.secure && len(host.certificates) == 0:
		// The connection has outlived its listener's certificate, and no other listener would serve the request.
		return Decision{Status: http.StatusNotFound}
	}
	// A backend may resolve dot segments to a path that belongs to another rule.
	if slices.ContainsFunc(strings.Split(r.URL.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." }) {
		return Decision{Status: http.StatusBadRequest}
	}
	d := Decision{entry: host.find(r), port: t.port}
	switch e := d.entry; {
	case e == nil:
		d.Status = http.StatusNotFound
	case e.broken:
		d.Status = http.StatusInternalServerError
	case e.redirect() != nil:
		d.Status = redirectStatus(e.redirect())
	default:
		d.Backend, d.Status = e.choose(random)
	}
	return d
}

func hostnameOf(r *http.Request) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
}

// tableOf returns an empty table for a port that is closed.
func (p *Planner) tableOf(port uint16) *table {
	if stored, open := p.tables.Load(port); open {
		return stored.(*table)
	}
	return &table{}
}

// host returns the one most specific listener, or nil.
func (t *table) host(hostname string) *virtualHost {
	if i := slices.IndexFunc(t.hosts, func(h virtualHost) bool { return covers(h.hostname, hostname) }); i >= 0 {
		return &t.hosts[i]
	}
	return nil
}

func (h *virtualHost) find(r *http.Request) *entry {
	hostname := hostnameOf(r)
	for i := range h.entries {
		if e := &h.entries[i]; covers(e.hostname, hostname) && e.accepts(r) {
			return e
		}
	}
	return nil
}

// backendFor chooses where a TLS listener's connection goes. The result is invalid if it is to be closed.
func (h *virtualHost) backendFor(serverName string, random *rand.Rand) (backend netip.AddrPort) {
	if i := slices.IndexFunc(h.entries, func(e entry) bool { return covers(e.hostname, serverName) }); i >= 0 {
		backend, _ = h.entries[i].choose(random)
	}
	return backend
}

func (a *action) choose(random *rand.Rand) (netip.AddrPort, int) {
	if a.total == 0 {
		return netip.AddrPort{}, http.StatusInternalServerError
	}
	choices, draw := a.choices, random.Uint64N(a.total)
	for draw >= choices[0].weight {
		choices, draw = choices[1:], draw-choices[0].weight
	}
	switch c := choices[0]; {
	case c.invalid:
		return netip.AddrPort{}, http.StatusInternalServerError
	case len(c.endpoints) == 0:
		return netip.AddrPort{}, http.StatusServiceUnavailable
	default:
		return c.endpoints[random.IntN(len(c.endpoints))], 0
	}
}
