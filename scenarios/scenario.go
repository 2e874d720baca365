// Package scenarios is the authoring API. A scenario is a Go function that
// declares a cluster, starts traffic and lists what then happens:
//
//	var Rollout = scenarios.New("upgrade/my-rollout",
//		"UDP flows keep their backend through a rolling upgrade and its rollback.",
//		func(s *scenarios.Script) {
//			a, b := s.Node("a"), s.Node("b")
//			dns := s.Service("dns", scenarios.UDP(53).To(s.Pods("dns", 3)))
//			s.Hold(s.Client(a), dns)
//			s.Upgrade(a)
//			s.Upgrade(b)
//			s.Downgrade(b, a)
//		})
//
// The function runs nothing: it writes a [timeline.Timeline]. It needs no
// assertions either, because every promise that applies is checked.
package scenarios

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Scenario is a timeline with its own checks, or the first mistake made in writing it.
type Scenario struct {
	timeline timeline.Timeline
	checks   []Check
	err      error
}

// Check is a scenario's own judgement of a history, beside the built-in promises.
type Check struct {
	Name  string
	Judge func(*history.History) []history.Violation
}

// New writes a scenario. The name is GROUP/name, and the description says in
// one sentence what must hold. A mistake is returned by [Scenario.Timeline].
func New(name, description string, body func(*Script)) *Scenario {
	sc := &Scenario{timeline: timeline.Timeline{Version: timeline.Version, Name: name, Description: description}}
	s := newScript(sc)
	body(s)
	s.finish()
	if sc.err == nil {
		sc.err = s.locate(sc.timeline.Validate())
	}
	if sc.err != nil {
		sc.err = fmt.Errorf("scenario %s (%s): %w", name, caller(), sc.err)
	}
	return sc
}

// FromTimeline makes a scenario of a saved or generated timeline.
func FromTimeline(t *timeline.Timeline) *Scenario {
	return &Scenario{timeline: *t, err: t.Validate()}
}

// Name returns GROUP/name.
func (sc *Scenario) Name() string { return sc.timeline.Name }

// Timeline returns the scenario as data, which the caller must not change, or
// its first mistake with the source line.
func (sc *Scenario) Timeline() (*timeline.Timeline, error) {
	if sc.err != nil {
		return nil, sc.err
	}
	return &sc.timeline, nil
}

// Save writes the scenario's timeline without running it, for "throughline run --timeline". Its own checks are left out.
func (sc *Scenario) Save(path string) error {
	if sc.err != nil {
		return sc.err
	}
	return sc.timeline.Save(path)
}

// Checks returns the scenario's own checks.
func (sc *Scenario) Checks() []Check { return slices.Clone(sc.checks) }
