package agent

import (
	"slices"
	"testing"
	"time"
)

func TestTheFirstEventPassesAndTheRestShareOneTurn(t *testing.T) {
	start, th := time.Unix(0, 0), newThrottle[string](50)
	for _, step := range []struct {
		at          time.Duration
		events, due []string
		next        time.Duration
	}{
		{at: 0, events: []string{"a"}, due: []string{"a"}},
		{at: 10, events: []string{"a", "b"}, due: []string{"b"}, next: 50},
		{at: 49, events: []string{"a", "b"}, next: 50},
		{at: 50, due: []string{"a"}, next: 60},
		{at: 60, due: []string{"b"}},
		{at: 100, events: []string{"a"}, due: []string{"a"}},
		{at: 200},
	} {
		due, next := th.admit(start.Add(step.at), step.events)
		if !slices.Equal(due, step.due) || next.IsZero() != (step.next == 0) || step.next != 0 && next.Sub(start) != step.next {
			t.Errorf("at %d: %v are due, and the next at %d", step.at, due, next.Sub(start))
		}
	}
	if len(th.quiet)+len(th.waiting) != 0 {
		t.Errorf("the throttle still remembers %v and %v", th.quiet, th.waiting)
	}
}
