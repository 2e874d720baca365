package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// mostFalseStarts is how often a target is waited for in vain before its further scenarios of that kind are not run.
const mostFalseStarts = 8

// starts remembers whether the target has ever come up, for each kind of cluster.
type starts struct {
	mu     sync.Mutex
	failed map[string]int
	cameUp map[string]bool
}

// clusterKind tells apart the timelines on which a target's start may well differ.
func clusterKind(t *timeline.Timeline) string {
	return fmt.Sprint(t.Subjects(), t.Build, slices.Contains(t.Needs(), timeline.FeatureIPv6))
}

func (s *starts) note(t *timeline.Timeline, result reports.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed == nil {
		s.failed, s.cameUp = map[string]int{}, map[string]bool{}
	}
	if slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Vital && v.Step != nil && v.Step.Index == 0 }) {
		s.failed[clusterKind(t)]++
	} else {
		s.cameUp[clusterKind(t)] = true
	}
}

// hopeless says why the timeline is not worth its wait, or is nil.
func (s *starts) hopeless(t *timeline.Timeline) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind := clusterKind(t); s.failed[kind] >= mostFalseStarts && !s.cameUp[kind] {
		return fmt.Errorf("it was not run, because the target came up in none of %d scenarios like it", mostFalseStarts)
	}
	return nil
}
