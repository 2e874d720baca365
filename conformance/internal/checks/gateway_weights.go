package checks

import (
	"fmt"
	"math"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// precision is the error in a part's size that a Gateway is allowed, as the specification leaves some.
	precision = 0.01
	// surprise is -ln of the chance below which a count is taken for wrong: one in 10^12.
	surprise = 12 * math.Ln10
)

// weights counts where the flow's probes went while nothing changed.
func (j *judging) weights(f *history.Flow) {
	if !expect.Independent(f) {
		return
	}
	var parts []expect.Part
	var counts []int
	var last *expect.Expectation
	first := 0
	for seq := range f.Probes {
		p := &f.Probes[seq]
		if p.Defect != "" {
			continue
		}
		// A connection's backend is chosen as it is sent, and its silent failure takes long. A request may wait for the proxy.
		span := expect.Span{From: j.model.Settled(f, p.Sent), To: p.Sent}
		if f.HTTP != nil {
			span.To = max(p.Sent, p.Done)
		}
		e := j.model.Expect(f, span)
		if e.Parts() == nil {
			continue
		}
		if last == nil || e != last && !e.Same(last) {
			j.judgeParts(f, first, parts, counts)
			parts, counts, first = e.Parts(), make([]int, len(e.Parts())), seq
		}
		last = e
		if i := slices.IndexFunc(parts, func(part expect.Part) bool { return belongs(p, part) }); i >= 0 {
			counts[i]++
		}
	}
	j.judgeParts(f, first, parts, counts)
}

func belongs(p *history.Probe, part expect.Part) bool {
	if len(p.Arrivals) > 0 {
		return part.Backends[p.Arrivals[0].Backend]
	}
	return len(part.Backends) == 0 && part.Status == p.Status && (p.Outcome != history.Pending || p.Overdue)
}

func (j *judging) judgeParts(f *history.Flow, seq int, parts []expect.Part, counts []int) {
	total := 0
	for _, n := range counts {
		total += n
	}
	for i, part := range parts {
		if !implausible(counts[i], total, part.Fraction) {
			continue
		}
		what, promise := fmt.Sprint("went to ", part.Backends.Sorted()), timeline.Membership
		switch {
		case part.Status != 0:
			what = fmt.Sprint("were answered ", part.Status)
		case len(part.Backends) == 0:
			what = "failed"
		}
		if tooMany := float64(counts[i]) > part.Fraction*float64(total); tooMany == (len(part.Backends) == 0) {
			promise = timeline.Availability
		}
		j.report(f, seq, expect.Finding{Promise: promise, Text: fmt.Sprintf(
			"%d of %d probes %s, where the weights give %.3g%%", counts[i], total, what, 100*part.Fraction)})
		return
	}
}

// implausible applies Chernoff's bound: k or further of n independent draws, each with the
// chance p, have a chance of at most exp(-n D(k/n || p)), whatever n is.
func implausible(k, n int, p float64) bool {
	if n == 0 {
		return false
	}
	seen := float64(k) / float64(n)
	p = min(max(seen, p-precision), p+precision)
	term := func(a, b float64) float64 {
		if a == 0 {
			return 0
		}
		return a * math.Log(a/b)
	}
	return float64(n)*(term(seen, p)+term(1-seen, 1-p)) > surprise
}
