package engine

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
)

// Estimate guesses how long the cases take on the tier netns of this machine. It is seldom off by more than half.
func (s *Subject) Estimate(cases []Case) time.Duration {
	// The share of a case's cost for which it keeps a processor busy.
	busy := 0.6
	switch components := s.plan.Components(); {
	case slices.ContainsFunc(components, func(c runner.Component) bool { return !c.Native && c.StartDeadline > 0 }):
		busy = 6
	case slices.ContainsFunc(components, func(c runner.Component) bool { return !c.Native }):
		busy = 1.2
	}
	// A proxy that spaces its syncs by a second makes each step wait for several.
	var stepWait, total, waits, longest time.Duration
	if s.plan.To.SpacesSyncs() {
		stepWait = 3 * time.Second
	}
	for _, c := range cases {
		if c.Scenario == nil {
			continue
		}
		t, err := c.Scenario.Timeline()
		if err != nil || !s.Supports(t) {
			continue
		}
		cost, wait := c.cost(), stepWait*time.Duration(len(t.Steps)+1)
		if s.plan.Compares && !c.BlameOnly {
			cost, wait = 2*cost, 2*wait
		}
		total, waits, longest = total+cost, waits+cost+wait, max(longest, cost+wait)
	}
	cores := time.Duration(runtime.GOMAXPROCS(0))
	return max(time.Duration(float64(total)*busy)/cores, waits/(4*cores), longest)
}

// Roughly puts an estimate into words.
func Roughly(d time.Duration) string {
	if d < 85*time.Second {
		return fmt.Sprintf("about %.0f seconds", max(math.Round(d.Seconds()/5)*5, 5))
	}
	return fmt.Sprintf("about %.0f minutes", math.Ceil(d.Minutes()))
}

// Announce says what is about to run, and for how long.
func (e *Engine) Announce(cases []Case) string {
	text := fmt.Sprintf("Running %d scenarios against %s", len(cases), e.Target())
	if len(cases) == 1 {
		text = "Running 1 scenario against " + e.Target()
	}
	estimate := (&Subject{plan: e.plan}).Estimate(cases) * time.Duration(max(e.options.Repeat, 1))
	switch e.Tier() {
	case "kind":
		estimate = 2*time.Minute + 30*time.Second*time.Duration(len(cases))
	case "sim":
		estimate /= 5
	}
	return text + ", which takes " + Roughly(estimate) + "."
}
