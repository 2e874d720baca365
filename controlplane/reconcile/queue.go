package reconcile

import "time"

// Queue has the keys that a controller must work on, each with the time from which it is due.
type Queue[K comparable] map[K]time.Time

// Add makes the key due at a time, unless it is due sooner. The zero time means at once.
func (q Queue[K]) Add(key K, at time.Time) {
	if due, waiting := q[key]; !waiting || at.Before(due) {
		q[key] = at
	}
}

// Due returns the keys that are due, in no order. They stay in the queue.
func (q Queue[K]) Due(now time.Time) (keys []K) {
	for key, due := range q {
		if !due.After(now) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Next returns when the first key is due, but no time before now, or zero for an empty queue.
func (q Queue[K]) Next(now time.Time) (next time.Time) {
	for _, due := range q {
		if !due.After(now) {
			return now
		}
		next = Earliest(next, due)
	}
	return next
}
