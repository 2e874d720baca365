package agent

import "time"

// throttle lets a key's first event through at once, and turns all that follow
// within the window into one at its end.
type throttle[K comparable] struct {
	window time.Duration
	// quiet holds the end of each open window, and waiting the keys with an event in theirs.
	quiet   map[K]time.Time
	waiting map[K]bool
	// last is the end of the newest window.
	last time.Time
}

func newThrottle[K comparable](window time.Duration) *throttle[K] {
	return &throttle[K]{window: window, quiet: map[K]time.Time{}, waiting: map[K]bool{}}
}

// admit takes new events, and returns the keys that are due, with the time of the next if any waits.
func (t *throttle[K]) admit(now time.Time, events []K) (due []K, next time.Time) {
	t.expire(now)
	for _, key := range events {
		t.waiting[key] = true
	}
	still := map[K]bool{}
	for key := range t.waiting {
		end, open := t.quiet[key]
		if !open {
			t.last = now.Add(t.window)
			due, t.quiet[key] = append(due, key), t.last
		} else {
			still[key] = true
			if next.IsZero() || end.Before(next) {
				next = end
			}
		}
	}
	t.waiting = still
	return due, next
}

// expire forgets the windows that have ended. Like admit, it makes a new map, as one that was large stays slow to walk.
func (t *throttle[K]) expire(now time.Time) {
	open := map[K]time.Time{}
	if t.last.After(now) {
		for key, end := range t.quiet {
			if end.After(now) {
				open[key] = end
			}
		}
	}
	t.quiet = open
}
