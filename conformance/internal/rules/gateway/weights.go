package gateway

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

// precision is the error in a part's size that a Gateway is allowed, as the specification leaves some.
const precision = 0.01

// weights counts where the flow's probes went while nothing changed.
func (j checker) weights(f *history.Flow) {
	if !independent(f) {
		return
	}
	var parts []part
	var counts []int
	var last *service.Expectation
	first := 0
	for seq := range f.Probes {
		p := &f.Probes[seq]
		if p.Defect != "" {
			continue
		}
		// A connection's backend is chosen as it is sent, and its silent failure takes long. A request may wait for the proxy.
		span := oracle.Span{From: j.model.services.Settled(f, p.Sent), To: p.Sent}
		if f.HTTP != nil {
			span.To = max(p.Sent, p.Done)
		}
		e := j.model.Expect(f, span)
		if routingOf(e).parts == nil {
			continue
		}
		if last == nil || e != last && !e.Same(last) {
			j.judgeParts(f, first, parts, counts)
			parts, counts, first = routingOf(e).parts, make([]int, len(routingOf(e).parts)), seq
		}
		last = e
		if i := slices.IndexFunc(parts, func(share part) bool { return belongs(p, share) }); i >= 0 {
			counts[i]++
		}
	}
	j.judgeParts(f, first, parts, counts)
}

func belongs(p *history.Probe, share part) bool {
	if len(p.Arrivals) > 0 {
		return share.Backends[p.Arrivals[0].Backend]
	}
	return len(share.Backends) == 0 && share.Status == p.Status && (p.Outcome != history.Pending || p.Overdue)
}

func (j checker) judgeParts(f *history.Flow, seq int, parts []part, counts []int) {
	total := 0
	for _, n := range counts {
		total += n
	}
	for i, share := range parts {
		if !rules.Implausible(counts[i], total, share.Fraction-precision, share.Fraction+precision) {
			continue
		}
		what, rule := fmt.Sprint("went to ", share.Backends.Sorted()), weightsAreKept
		switch {
		case share.Status != 0:
			what = fmt.Sprint("were answered ", share.Status)
		case len(share.Backends) == 0:
			what = "failed"
		}
		if tooMany := float64(counts[i]) > share.Fraction*float64(total); tooMany == (len(share.Backends) == 0) {
			rule = weightsAreServed
		}
		j.Report(f, seq, rules.Finding{Rule: rule, Lasts: true, Text: fmt.Sprintf(
			"%d of %d probes %s, where the weights give %.3g%%", counts[i], total, what, 100*share.Fraction)})
		return
	}
}

// independent reports whether the Gateway makes a new choice for each of the flow's probes.
func independent(f *history.Flow) bool {
	return f.To.Via == timeline.Gateway && (f.HTTP != nil || f.Mode == timeline.New && f.SourcePort == 0)
}

// Weighted reports whether weights divide the flow's new connections at a moment.
func (m *Model) Weighted(f *history.Flow, t history.Time) bool {
	return independent(f) && f.Fresh() && routingOf(m.Expect(f, oracle.At(t))).parts != nil
}
