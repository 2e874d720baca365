// Package sim is virtual time: a clock that runs events in a fixed order, and
// processes that take turns on it. Nothing in it depends on the machine's
// time or on Go's scheduler, so a run is decided by its inputs alone.
//
// Its Go API is not promised.
package sim

import "time"

// Clock starts at zero. It is not safe for concurrent use.
type Clock struct {
	now time.Duration
	// events is a binary heap. Events of one moment run in the order in which they were scheduled.
	events    []event
	scheduled uint64
}

type event struct {
	at    time.Duration
	order uint64
	run   func()
}

func (e *event) before(o *event) bool { return e.at < o.at || e.at == o.at && e.order < o.order }

// Now returns the time.
func (c *Clock) Now() time.Duration { return c.now }

// Time returns the time as a date. Every clock starts at the same one.
func (c *Clock) Time() time.Time {
	return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(c.now)
}

// Stamp returns a time that it has not returned before, so that what is recorded has an order. That takes a nanosecond.
func (c *Clock) Stamp() time.Duration {
	c.now++
	return c.now
}

// After schedules an event.
func (c *Clock) After(d time.Duration, run func()) {
	c.scheduled++
	c.events = append(c.events, event{c.now + max(d, 0), c.scheduled, run})
	for i := len(c.events) - 1; i > 0 && c.events[i].before(&c.events[(i-1)/2]); i = (i - 1) / 2 {
		c.events[i], c.events[(i-1)/2] = c.events[(i-1)/2], c.events[i]
	}
}

// Advance lets time pass, and runs the events that fall due. Neither an event nor a process may call it.
func (c *Clock) Advance(d time.Duration) {
	end := c.now + d
	for len(c.events) > 0 && c.events[0].at <= end {
		e := c.pop()
		c.now = max(c.now, e.at)
		e.run()
	}
	c.now = max(c.now, end)
}

// pop does without container/heap, which would allocate for each event.
func (c *Clock) pop() event {
	first, last := c.events[0], len(c.events)-1
	c.events[0], c.events[last] = c.events[last], event{}
	c.events = c.events[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && c.events[child+1].before(&c.events[child]) {
			child++
		}
		if !c.events[child].before(&c.events[i]) {
			break
		}
		c.events[i], c.events[child] = c.events[child], c.events[i]
	}
	return first
}

// Timer runs a function at the last time that it was set to.
type Timer struct {
	clock *Clock
	run   func()
	sets  uint64
}

// Timer returns a timer that is not set.
func (c *Clock) Timer(run func()) *Timer { return &Timer{clock: c, run: run} }

// Set takes the place of any earlier setting.
func (t *Timer) Set(d time.Duration) {
	t.sets++
	set := t.sets
	t.clock.After(d, func() {
		if t.sets == set {
			t.run()
		}
	})
}

// Stop cancels the setting.
func (t *Timer) Stop() { t.sets++ }
