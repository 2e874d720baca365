// Package oracle knows the versions that API objects had over a run's time, and so what may and what must
// have held during a span of it. It knows no subject: the packages under rules say what the objects mean.
package oracle

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
)

// Span is a closed interval of a run's time.
type Span struct{ From, To history.Time }

// At is the span of one moment, in which every object has one version.
func At(t history.Time) Span { return Span{t, t} }

// Set is a set of backends.
type Set map[netip.AddrPort]bool

// Sorted lists the set.
func (s Set) Sorted() []netip.AddrPort {
	return slices.SortedFunc(maps.Keys(s), netip.AddrPort.Compare)
}

// Add puts the other set's backends into this one.
func (s Set) Add(other Set) { maps.Copy(s, other) }

// Meet returns what both have. A nil set stands for everything.
func (s Set) Meet(other Set) Set {
	if s == nil {
		return maps.Clone(other)
	}
	maps.DeleteFunc(s, func(b netip.AddrPort, _ bool) bool { return !other[b] })
	return s
}

// Include adds the backend if the condition holds.
func (s Set) Include(backend netip.AddrPort, condition bool) {
	if condition {
		s[backend] = true
	}
}

// Certainty says whether something holds in some mix of the versions in a span, and whether in all.
type Certainty struct{ May, Must bool }

// Certain holds in every mix.
func Certain() Certainty { return Certainty{true, true} }

// Or is the certainty where it is open which of the two applies.
func (c Certainty) Or(o Certainty) Certainty { return Certainty{c.May || o.May, c.Must && o.Must} }

// AnyObject is the certainty that some object exists, given the versions of each.
func AnyObject[T any](objects [][]*T) (c Certainty) {
	for _, all := range objects {
		c.May, c.Must = true, c.Must || !slices.Contains(all, nil)
	}
	return c
}

// ValueOr reads an optional field.
func ValueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}
