package agent

import "time"

// throttle lets a key's first event through at once, and turns all that follow
// within the window into one at its end.
type throttle[K comparable] struct {
	window time.Duration
	// quiet holds the end of each open window, and waiting the keys with an event in theirs.
	quiet   map[K]time.Time
	waiting map[K]bool
}

func newThrottle[K comparable](window time.Duration) *throttle[K] {
	return &throttle[K]{window: window, quiet: map[K]time.Time{}, waiting: map[K]bool{}}
}

// admit takes new events, and returns the keys that are due, with the time of the next if any waits.
func (t *throttle[K]) admit(now time.Time, events []K) (due []K, next time.Time) {
	for key, end := range t.quiet {
		if !end.After(now) {
			delete(t.quiet, key)
		}
	}
	for _, key := range events {
		t.waiting[key] = true
	}
	for key := range t.waiting {
		if end, open := t.quiet[key]; !open {
			due, t.quiet[key] = append(due, key), now.Add(t.window)
			delete(t.waiting, key)
		} else if next.IsZero() || end.Before(next) {
			next = end
		}
	}
	return due, next
}
