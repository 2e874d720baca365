package sim

import "time"

// Queue is a work queue on virtual time. Like client-go's, it holds each key once, and of two delays keeps the shorter.
type Queue struct {
	clock *Clock
	added func()
	keys  []string
	has   map[string]bool
	due   map[string]time.Duration
}

// Queue returns an empty queue, which calls added whenever a key becomes due.
func (c *Clock) Queue(added func()) *Queue {
	return &Queue{clock: c, added: added, has: map[string]bool{}, due: map[string]time.Duration{}}
}

// Add makes the key due.
func (q *Queue) Add(key string) {
	if !q.has[key] {
		q.has[key], q.keys = true, append(q.keys, key)
		q.added()
	}
}

// AddAfter makes the key due later.
func (q *Queue) AddAfter(key string, delay time.Duration) {
	at := q.clock.now + delay
	if due, waits := q.due[key]; waits && due <= at {
		return
	}
	q.due[key] = at
	q.clock.After(delay, func() {
		if due, waits := q.due[key]; waits && due == at {
			delete(q.due, key)
			q.Add(key)
		}
	})
}

// Take removes the key that has been due for longest, if any is.
func (q *Queue) Take() (key string, ok bool) {
	if len(q.keys) == 0 {
		return "", false
	}
	key, q.keys = q.keys[0], q.keys[1:]
	delete(q.has, key)
	return key, true
}
