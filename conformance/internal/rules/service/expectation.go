package service

import (
	"maps"
	"net/netip"
	"time"

	"github.com/throughline/throughline/conformance/internal/oracle"
)

// Expectation is what a flow may see. "May" holds in some mix of the versions in its span, and "must" in all.
type Expectation struct {
	// New may take a new connection, and Eligible must be able to.
	New, Eligible oracle.Set
	// MayStay may keep a UDP flow that it has, and MustStay must keep its flows.
	MayStay, MustStay oracle.Set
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
	// Mixed means that something that bears on the flow changed within the span.
	Mixed bool

	// Detail is what the flow's Path adds, or nil.
	Detail Detail
	// proxied means that the address is that of a load balancer with the ipMode Proxy.
	proxied bool
	// untracked means that the target may choose anew for each datagram, as socket hooks do, and that its choice may be changing.
	untracked bool
	// Drains extends MustStay to every backend that is not impaired.
	Drains bool
	// Impaired are addresses that the scenario itself has damaged or cut off.
	Impaired map[netip.Addr]bool
	// Permits says whether the Filter lets the flow reach a backend. It is nil where nothing is forbidden.
	Permits func(netip.AddrPort) oracle.Certainty
	// Revokes means that a denial also ends open flows.
	Revokes bool
}

// Detail is the part of an expectation that only a Path understands.
type Detail interface {
	// Same takes a detail of the same path.
	Same(Detail) bool
	// Choices is one over the least chance of any way that new connections must take.
	Choices() int
}

// Choices is the number of ways among which the flow's new connections are spread.
func (e *Expectation) Choices() int {
	if e.Detail == nil {
		return len(e.New)
	}
	return max(len(e.New), e.Detail.Choices())
}

func (e *Expectation) permits(backend netip.AddrPort) oracle.Certainty {
	if e.Permits == nil {
		return oracle.Certain()
	}
	return e.Permits(backend)
}

// protects reports whether a held flow must stay on the backend, unharmed.
func (e *Expectation) protects(backend netip.AddrPort) bool {
	return (e.Drains || e.MustStay[backend]) && !e.Impaired[backend.Addr()] && e.permits(backend).Must
}

// Same reports whether traffic could not tell the two apart.
func (e *Expectation) Same(o *Expectation) bool {
	return maps.Equal(e.New, o.New) && maps.Equal(e.Eligible, o.Eligible) && maps.Equal(e.MayStay, o.MayStay) &&
		e.MayFail == o.MayFail && e.MustRefuse == o.MustRefuse && e.KeepsSource == o.KeepsSource &&
		e.Affinity == o.Affinity && e.MaySkew == o.MaySkew && e.MayBeHealthy == o.MayBeHealthy && e.MayBeUnhealthy == o.MayBeUnhealthy &&
		(e.Detail == nil || e.Detail.Same(o.Detail))
}

// Proof is the number of new connections in a row after which a backend among
// n that none of them reached is not in use, except once in a billion times.
func Proof(n int) int { return 21 * n }
