package simulated

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/sim"
)

// environment is the time and the chance that all parts of one simulation share. It implements world.Clock.
type environment struct {
	clock  *sim.Clock
	random *rand.Rand
	// starved adds up the pauses before writes.
	starved time.Duration
	// failure is the first of the testbed's own.
	failure error
}

func (e *environment) fail(err error) { e.failure = cmp.Or(e.failure, err) }

// between returns a seeded duration.
func (e *environment) between(least, most time.Duration) time.Duration {
	return least + time.Duration(e.random.Int64N(int64(most-least)))
}

func (*environment) Began() time.Time         { return new(sim.Clock).Time() }
func (e *environment) Now() history.Time      { return e.clock.Stamp() }
func (e *environment) Sleep(d time.Duration)  { e.clock.Advance(d) }
func (e *environment) Starved() time.Duration { return e.starved }
func (*environment) Pauses() []history.Pause  { return nil }
