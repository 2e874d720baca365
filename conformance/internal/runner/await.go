package runner

import (
	"errors"
	"time"
)

const (
	// poll is how often the runner looks at what it waits for.
	poll = 4 * time.Millisecond
	// maxStretch bounds how many times over a busy machine may extend a deadline.
	maxStretch = 4
)

// errOverloaded ends a run whose target never got its time: what it would have done with it is not known.
var errOverloaded = errors.New("the machine is too busy: the target waited for a processor through nearly all of its extended deadline; run fewer scenarios at once, with --parallel")

// deadline reports whether the time is up.
type deadline func() bool

// after is a deadline by the clock alone, which stands still while the testbed is paused.
func (r *run) after(d time.Duration) deadline {
	start := r.world.Now()
	return func() bool { return r.h.Elapsed(start, r.world.Now()) > d }
}

// stopwatch tells whether a limit has passed since now. The time for which the target is kept off the processor does not count.
func (r *run) stopwatch() func(limit time.Duration) bool {
	start, starved := r.world.Now(), r.world.Starved()
	return func(limit time.Duration) bool {
		over := r.h.Elapsed(start, r.world.Now()) - limit
		if over <= 0 {
			return false
		}
		excused := over <= r.world.Starved()-starved
		if excused && over > maxStretch*limit {
			r.overloaded = true
		}
		return !excused || r.overloaded
	}
}

// deadline is the job's, from now.
func (r *run) deadline() deadline {
	passed := r.stopwatch()
	return func() bool { return passed(r.job.Deadline) }
}

// longWait is one in which the runner looks only now and then, and the bystanders slow down.
const longWait = time.Minute

// wait lets time pass.
func (r *run) wait(d time.Duration) error {
	over := r.after(d)
	if d >= longWait {
		r.paceBystanders(longWait / 4)
		defer r.paceBystanders(r.bystanderInterval())
		for nearly := r.after(d - time.Second); !nearly(); r.world.Sleep(time.Second) {
			if err := r.refresh(); err != nil {
				return err
			}
		}
	}
	_, err := r.await(over, func() bool { return false })
	return err
}

// await waits until done, and reports whether that came before the deadline.
func (r *run) await(passed deadline, done func() bool) (bool, error) {
	for ; ; r.world.Sleep(poll) {
		late := passed()
		if err := r.refresh(); err != nil {
			return false, err
		}
		late = late && passed() // only now is a pause that has just ended in the history
		if r.overloaded {
			return false, errOverloaded
		}
		for _, t := range r.flows {
			t.follow()
		}
		if met := done(); met || late {
			return met, nil
		}
	}
}
