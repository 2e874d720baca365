package engine

import (
	"slices"

	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Subject is what options say to test. Reading it needs no root, and starts nothing but a request for a version.
type Subject struct {
	// Features are those that both builds are held to, and Lost those of them that the newer lacks.
	Features, Lost []timeline.Feature
	// Untuned names the older build's settings that the newer does not follow.
	Untuned  []string
	From, To trackrecord.Release
	// Proxy means that the target itself implements Services.
	Proxy bool

	plan *targets.Plan
}

// Describe reads the options' targets.
func Describe(o Options) (*Subject, error) {
	plan, err := o.plan()
	if err != nil {
		return nil, err
	}
	return &Subject{
		Features: slices.Clone(plan.Features), Lost: plan.Lost(), Untuned: plan.Untuned(),
		From: plan.From.Release(), To: plan.To.Release(), Proxy: plan.Describe().With == nil, plan: plan,
	}, nil
}

// Supports reports whether the timeline is one for the target, whatever the tier.
func (s *Subject) Supports(t *timeline.Timeline) bool {
	return s.plan.Unsupported(t) == "" && checks.Unsupported(t) == ""
}

// MostServices is how many the target may be given without harm to the machine.
func (s *Subject) MostServices() int {
	return min(s.plan.From.MostServices(), s.plan.To.MostServices())
}

// AsDeployed returns the target without the settings that only make a run quicker.
func AsDeployed(target string) string { return targets.AsDeployed(target) }

// WithSourceOf returns a built-in target with its own options, but the program of another.
func WithSourceOf(target, other string) string { return targets.WithSourceOf(target, other) }
