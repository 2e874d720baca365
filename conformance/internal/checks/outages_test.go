package checks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
)

// The scene sends a probe every 2 ms.
func TestAnOutageHasItsLengthAndRecoversOnlyByItself(t *testing.T) {
	times := func(n int, results ...string) func(*scene) { return sends(slices.Repeat(results, n)...) }
	nextStep := func(s *scene) { s.step() }
	for name, c := range map[string]struct {
		write     func(*scene)
		length    time.Duration
		recovered bool
	}{
		"a gap":                          {sequence(times(10, "refused"), times(3, "t1", "t2")), 20 * time.Millisecond, true},
		"to the end":                     {times(10, "refused"), 19 * time.Millisecond, false},
		"one in three, with a lucky end": {sequence(times(10, "refused", "t1", "t2"), times(2, "t1")), 56 * time.Millisecond, false},
		"one in three, for a while":      {sequence(times(10, "refused", "t1", "t2"), times(20, "t1", "t2")), 56 * time.Millisecond, true},
		"healed by the next step":        {sequence(times(10, "refused"), nextStep, times(3, "t1", "t2")), 21 * time.Millisecond, false},
		"through two steps":              {sequence(times(5, "refused"), nextStep, times(5, "refused"), times(3, "t1", "t2")), 21 * time.Millisecond, false},
	} {
		s := newScene(t)
		inside(tcp, fresh, "t1")(c.write)(s)
		_, j := s.verdict()
		if len(j.Violations) == 0 || slices.ContainsFunc(j.Violations, func(v history.Violation) bool { return v.Outage != c.length || v.Recovered != c.recovered }) {
			t.Errorf("%s: got %+v, want %s and %t", name, j.Violations, c.length, c.recovered)
		}
	}
}
