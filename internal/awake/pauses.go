// Package awake has time-outs that do not run while this process cannot: while it is
// frozen or stopped, and while the work that it waits for is kept off the processors.
package awake

import (
	"slices"
	"sync"
	"time"
)

const (
	// heartbeat is how often the process notes that it runs.
	heartbeat = 100 * time.Millisecond
	// shortestPause is the shortest gap between two heartbeats that counts as a pause.
	shortestPause = 300 * time.Millisecond
)

// Pause is a span in which this process did not run.
type Pause struct{ Start, End time.Time }

// journal finds pauses as the gaps between the moments that it is told of.
type journal struct {
	last   time.Time
	pauses []Pause
}

func (j *journal) beat(now time.Time) {
	if !j.last.IsZero() && now.Sub(j.last) >= shortestPause {
		j.pauses = append(j.pauses, Pause{j.last, now})
	}
	j.last = now
}

func (j *journal) since(start time.Time) []Pause {
	first := len(j.pauses)
	for first > 0 && j.pauses[first-1].End.After(start) {
		first--
	}
	pauses := slices.Clone(j.pauses[first:])
	if len(pauses) > 0 && pauses[0].Start.Before(start) {
		pauses[0].Start = start
	}
	return pauses
}

var process struct {
	sync.Mutex
	journal
	watching sync.Once
}

// Now returns the time, and makes sure that pauses are noticed from then on.
func Now() time.Time {
	process.watching.Do(func() {
		go func() {
			for range time.Tick(heartbeat) {
				Now()
			}
		}()
	})
	process.Lock()
	defer process.Unlock()
	process.beat(time.Now())
	return process.last
}

// Pauses lists those since a time that [Now] returned.
func Pauses(start time.Time) []Pause {
	Now()
	process.Lock()
	defer process.Unlock()
	return process.since(start)
}

// Since is the time for which the process has run since a time that [Now] returned.
func Since(start time.Time) time.Duration {
	process.Lock()
	defer process.Unlock()
	process.beat(time.Now())
	elapsed := process.last.Sub(start)
	for _, p := range process.since(start) {
		elapsed -= p.End.Sub(p.Start)
	}
	return elapsed
}
