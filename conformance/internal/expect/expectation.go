package expect

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Set is a set of backends.
type Set map[netip.AddrPort]bool

// Sorted lists the set.
func (s Set) Sorted() []netip.AddrPort {
	return slices.SortedFunc(maps.Keys(s), netip.AddrPort.Compare)
}

func (s Set) add(other Set) { maps.Copy(s, other) }

// meet returns what both have. A nil set stands for everything.
func (s Set) meet(other Set) Set {
	if s == nil {
		return maps.Clone(other)
	}
	maps.DeleteFunc(s, func(b netip.AddrPort, _ bool) bool { return !other[b] })
	return s
}

// Expectation is what a flow may see. "May" holds in some mix of the versions in its span, and "must" in all.
type Expectation struct {
	// New may take a new connection, and Eligible must be able to.
	New, Eligible Set
	// MayStay may keep a UDP flow that it has, and MustStay must keep its flows.
	MayStay, MustStay Set
	// Declared means that the address and port may be published under the flow's protocol.
	Declared bool
	// MayFail and MustRefuse are about new connections.
	MayFail, MustRefuse bool
	// Forbidden means that source ranges shut the client out.
	Forbidden   bool
	KeepsSource bool
	// Affinity is the timeout for which a client must keep its backend. MaySkew means that it may.
	Affinity time.Duration
	MaySkew  bool
	// MayBeHealthy and MayBeUnhealthy are a health check's allowed answers.
	MayBeHealthy, MayBeUnhealthy bool
	// Entries has the members that a cloud's balancer may use for the flow, and whether each may be healthy.
	Entries map[string]bool
	// Mixed means that something that bears on the flow changed within the span.
	Mixed bool

	// routes is what a Gateway may do with the flow.
	routes routes
	// untracked means that the target may choose anew for each datagram, as socket hooks do, and that its choice may be changing.
	untracked bool
	// drains extends MustStay to every backend that is not impaired.
	drains bool
	// impaired are addresses that the scenario itself has damaged or cut off.
	impaired map[netip.Addr]bool
	// policy rules on any backend. It is nil where there is no policy. Revokes means that a denial also ends open flows.
	policy  func(netip.AddrPort) ruling
	revokes bool
}

func (e *Expectation) ruling(backend netip.AddrPort) ruling {
	if e.policy == nil {
		return allowed
	}
	return e.policy(backend)
}

// protects reports whether a held flow must stay on the backend, unharmed.
func (e *Expectation) protects(backend netip.AddrPort) bool {
	return (e.drains || e.MustStay[backend]) && !e.impaired[backend.Addr()] && e.ruling(backend).must
}

// Same reports whether traffic could not tell the two apart.
func (e *Expectation) Same(o *Expectation) bool {
	return maps.Equal(e.New, o.New) && maps.Equal(e.Eligible, o.Eligible) && maps.Equal(e.MayStay, o.MayStay) && maps.Equal(e.Entries, o.Entries) &&
		e.MayFail == o.MayFail && e.MustRefuse == o.MustRefuse && e.KeepsSource == o.KeepsSource &&
		e.Affinity == o.Affinity && e.MaySkew == o.MaySkew && e.MayBeHealthy == o.MayBeHealthy && e.MayBeUnhealthy == o.MayBeUnhealthy &&
		e.routes.same(o.routes)
}

// Proof is the number of new connections in a row after which a backend among
// n that none of them reached is not in use, except once in a billion times.
func Proof(n int) int { return 21 * n }
