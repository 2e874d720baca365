package rules

import (
	"math"
	"slices"

	"github.com/throughline/throughline/conformance/history"
)

// spell is a range of one flow's probes, of which some broke rules.
type spell struct {
	violations       []int
	first, last, bad int
	lasts            bool
}

// endedBy reports whether so many good probes in a row are too many for the spell to have gone on.
// A fault that hits one new connection in three leaves short runs of good ones by chance.
func (s spell) endedBy(good int) bool {
	const fewest, most, chance = 2, 60, 1e-3
	rate := min(float64(s.bad)/float64(s.last-s.first+1), 1)
	return good >= most || good >= fewest && math.Pow(1-rate, float64(good)) < chance
}

// MeasureOutages tells each violation in traffic how long its flow suffered. It comes after the last call of Report.
func (j *Judging) MeasureOutages() {
	for f, spells := range j.spells {
		slices.SortFunc(spells, func(a, b spell) int { return a.first - b.first })
		whole := spells[0]
		for _, next := range spells[1:] {
			if whole.endedBy(next.first - whole.last - 1) {
				j.measure(f, whole)
				whole = next
				continue
			}
			whole.violations = slices.Concat(whole.violations, next.violations)
			whole.last, whole.bad, whole.lasts = max(whole.last, next.last), whole.bad+next.bad, whole.lasts || next.lasts
		}
		j.measure(f, whole)
	}
}

func (j *Judging) measure(f *history.Flow, s spell) {
	after := slices.DeleteFunc(slices.Clone(f.Probes[s.last+1:]), func(p history.Probe) bool { return p.Outcome == history.Pending })
	from, to := f.Probes[s.first].Sent, max(f.Probes[s.last].Sent, f.Probes[s.last].Done)
	if len(after) > 0 {
		to = after[0].Sent
	}
	step := j.H.StepAt(from)
	// Up to a deadline the old state is allowed, so the probes before it broke no rule. Users waited all the same.
	missed := slices.ContainsFunc(f.Marks, func(m history.Mark) bool { return m.Missed && j.H.StepAt(m.At) == step })
	if (missed || s.lasts) && len(j.H.Steps) > 0 {
		from = min(from, j.H.Steps[step].Applied)
	}
	for _, i := range s.violations {
		v := &j.Violations[i]
		v.Since, v.Outage, v.Recovered = from, to-from, !missed && !s.lasts && s.endedBy(len(after)) && j.H.StepAt(to) == step
	}
}
