package gateway

import (
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/service"
)

// routing is what a Gateway may do with a flow.
type routing struct {
	// statuses are those with which it may itself answer a request, and mayClose means that it need not answer at all.
	statuses map[int]bool
	mayClose bool
	// ungranted are the backends that the flow's route names, and that no grant lets it have.
	ungranted    oracle.Set
	certificates certificates
	// unrouted means that the flow may have no listener or no rule.
	unrouted bool
	// parts divide new traffic, if nothing changes and there is more than one.
	parts []part
	// choices is one over the least chance of any backend that must be reached.
	choices int
	// beyond says why nothing can be expected.
	beyond string
}

// part is a portion of a flow's new connections or requests: those to some backends, or those that fail in one way.
type part struct {
	Backends oracle.Set
	// Status is that of requests which fail. It is zero for connections.
	Status   int
	Fraction float64
}

func routingOf(e *service.Expectation) *routing { return e.Detail.(*routing) }

func (r *routing) Choices() int { return r.choices }

func (r *routing) Same(other service.Detail) bool {
	o := other.(*routing)
	return maps.Equal(r.statuses, o.statuses) && r.mayClose == o.mayClose && maps.Equal(r.ungranted, o.ungranted) && r.certificates.same(o.certificates) &&
		slices.EqualFunc(r.parts, o.parts, func(a, b part) bool {
			return a.Status == b.Status && a.Fraction == b.Fraction && maps.Equal(a.Backends, b.Backends)
		})
}
