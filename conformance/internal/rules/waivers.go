package rules

import (
	"iter"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// waiversOf yields the waivers that name the flow, of the steps during which the probe was in flight.
func (j *Judging) waiversOf(f *history.Flow, p *history.Probe) iter.Seq2[int, *timeline.Waiver] {
	return func(yield func(int, *timeline.Waiver) bool) {
		steps := j.H.Timeline.Steps
		for step := max(j.H.StepAt(p.Sent), 1); step <= min(j.H.StepAt(max(p.Sent, p.Done)), len(steps)); step++ {
			for i := range steps[step-1].Waivers {
				if w := &steps[step-1].Waivers[i]; slices.Contains(w.Flows, f.Name) && !yield(step, w) {
					return
				}
			}
		}
	}
}

// waived reports whether a waiver excuses the probe from the promise, and counts its use.
func (j *Judging) waived(f *history.Flow, p *history.Probe, promise timeline.Promise) bool {
	for step, w := range j.waiversOf(f, p) {
		damage := w.Must && (promise == timeline.Continuity || promise == timeline.Availability)
		if !damage && (w.Promise != promise || promise == timeline.Separation || slices.Contains(j.H.Features, w.Unless)) {
			continue
		}
		i := slices.IndexFunc(j.Waivers, func(used Waiver) bool {
			return used.Step == step && used.Promise == promise && used.Unless == w.Unless
		})
		if i < 0 {
			i, j.Waivers = len(j.Waivers), append(j.Waivers, Waiver{Step: step, Promise: promise, Unless: w.Unless})
		}
		j.Waivers[i].Count++
		return true
	}
	return false
}

// NoteDamage records that the probe failed or moved, as a waiver may demand.
func (j *Judging) NoteDamage(f *history.Flow, p *history.Probe) {
	for _, w := range j.waiversOf(f, p) {
		j.broken[w] = true
	}
}

// CheckDamage doubts a step that was to break flows and broke none.
func (j *Judging) CheckDamage() {
	for i, step := range j.H.Timeline.Steps {
		for k := range step.Waivers {
			if w := &step.Waivers[k]; w.Must && !j.broken[w] && i+1 < len(j.H.Steps) {
				j.Doubt("step %d (%s) was to break some of its flows, but none broke", i+1, step.Text)
			}
		}
	}
}
