package reports

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// acceptLoss makes a known failure of a scenario that needs a feature whose loss the baseline r accepts.
func (r *Report) acceptLoss(c Change) Change {
	if c.Kind != NewFailure || slices.ContainsFunc(c.New.Violations, Violation.notAtWork) {
		return c
	}
	for _, f := range r.LostFeatures {
		if slices.Contains(c.New.Lost, f) {
			known := *c.New
			known.Reason = fmt.Sprintf("the baseline accepts the loss of %s", f)
			return Change{Kind: KnownFailure, Old: &known, New: c.New}
		}
	}
	return c
}

// unacceptedLosses lists the lost features that the baseline, which may be nil, does not name.
func (r *Report) unacceptedLosses(baseline *Report) []timeline.Feature {
	return slices.DeleteFunc(slices.Clone(r.LostFeatures), func(f timeline.Feature) bool {
		return baseline != nil && slices.Contains(baseline.LostFeatures, f)
	})
}
