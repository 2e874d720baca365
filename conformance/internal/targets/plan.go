package targets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Plan is what a run tests: the builds that upgrades and downgrades swap, which may be one.
type Plan struct {
	Label    string
	From, To *Target
	// Features are those that the builds share.
	Features []timeline.Feature
	// Compares means that the user named two builds.
	Compares bool
	// bare is the default target, which alone runs scenarios that pin their builds.
	bare bool
}

// NewPlan takes one target, or two builds, or nothing for the default.
func NewPlan(target, from, to string) (*Plan, error) {
	p := &Plan{Compares: from != ""}
	switch {
	case target != "" && (from != "" || to != ""):
		return nil, errors.New("give either a target, or both the builds to go from and to")
	case (from == "") != (to == ""):
		return nil, errors.New("an upgrade needs both builds: the one to go from, and the one to go to")
	case p.Compares:
	case target == "" || target == "native":
		from, to, p.bare = "native:v2", "native:v3", true
	default:
		to = target
	}
	var err error
	if p.To, err = Parse(to); err != nil {
		return nil, err
	}
	if p.From = p.To; from != "" {
		if p.From, err = Parse(from); err != nil {
			return nil, err
		}
	}
	if p.Label = p.To.Label; p.Compares {
		p.Label = p.From.Label + " -> " + p.To.Label
	}
	p.Features = slices.DeleteFunc(timeline.Features(), func(f timeline.Feature) bool {
		return !slices.Contains(p.From.Features, f) || !slices.Contains(p.To.Features, f)
	})
	return p, nil
}

// Control returns the plan that stays on the older build, which shows what was broken before.
func (p *Plan) Control() *Plan {
	return &Plan{Label: p.From.Label, From: p.From, To: p.From, Features: p.Features}
}

// Lost lists the features that the older build declares and the newer does not.
func (p *Plan) Lost() []timeline.Feature { return without(p.From.Features, p.To.Features...) }

// Assuming returns the plan that holds both builds to further features.
func (p *Plan) Assuming(features []timeline.Feature) *Plan {
	wider := *p
	wider.Features = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Features, features))))
	return &wider
}

// Targets returns the plan's builds, each once.
func (p *Plan) Targets() []*Target { return slices.Compact([]*Target{p.From, p.To}) }

// CheckCommands fails if a build can only be installed in a real cluster.
func (p *Plan) CheckCommands() error {
	for _, t := range p.Targets() {
		if len(t.Command) == 0 {
			return fmt.Errorf("the target %s has no command, so it runs only on the tier kind", t.Name)
		}
	}
	return nil
}

// Describe says for a report what is tested.
func (p *Plan) Describe() reports.Target {
	described := reports.Target{Name: p.Label, Features: p.Features}
	for _, t := range p.Targets() {
		described.Builds = append(described.Builds, t.describe())
	}
	return described
}

// Unsupported says why the plan cannot run the timeline, or is empty.
func (p *Plan) Unsupported(t *timeline.Timeline) string {
	if t.Build != "" && !p.bare {
		return "the scenario pins its own native builds"
	}
	if lacking := without(t.Needs(), p.Features...); len(lacking) > 0 {
		return fmt.Sprintf("the target does not declare %v", lacking)
	}
	for a := range t.Actions() {
		for _, target := range p.Targets() {
			if a.Inspect != nil && target.Inspect[a.Inspect.Query] == nil {
				return fmt.Sprintf("the target has no hook to inspect %s", a.Inspect.Query)
			}
		}
	}
	return ""
}

// Job gives the timeline its builds.
func (p *Plan) Job(t *timeline.Timeline, seed uint64) (*runner.Job, error) {
	job := &runner.Job{
		Timeline: *t, Features: p.Features, Seed: seed, First: t.Build, Subset: cmp.Or(p.To.Subset, defaultSubset),
		Builds:   map[string]runner.Build{timeline.From: p.From.Build, timeline.To: p.To.Build},
		Deadline: cmp.Or(time.Duration(t.Deadline), max(p.From.Deadline, p.To.Deadline)),
	}
	names := []string{t.Build}
	for a := range t.Actions() {
		if a.Start == nil {
			continue
		}
		// The nodes begin with whichever build the first swap leaves.
		names, job.First = append(names, a.Start.Build), cmp.Or(job.First, map[string]string{timeline.To: timeline.From, timeline.From: timeline.To}[a.Start.Build])
	}
	job.First = cmp.Or(job.First, timeline.To)
	for _, name := range names {
		if _, known := job.Builds[name]; known || name == "" {
			continue
		}
		if kindOf(name) != "native" {
			return nil, fmt.Errorf("a scenario can pin native builds only, not %q", name)
		}
		pinned, err := Parse(name)
		if err != nil {
			return nil, err
		}
		job.Builds[name] = pinned.Build
	}
	addControllers(job)
	return job, nil
}
