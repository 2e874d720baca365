package live

import (
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/awake"
)

// Clock is real time. With a method Starved, it is a world.Clock.
type Clock struct{ began time.Time }

// NewClock reads zero now.
func NewClock() Clock { return Clock{awake.Now()} }

// Began implements world.Clock.
func (c Clock) Began() time.Time { return c.began }

// Now implements world.Clock.
func (c Clock) Now() history.Time { return time.Since(c.began) }

// Sleep implements world.Clock.
func (Clock) Sleep(d time.Duration) { time.Sleep(d) }

// Pauses implements world.Clock.
func (c Clock) Pauses() (pauses []history.Pause) {
	for _, p := range awake.Pauses(c.began) {
		pauses = append(pauses, history.Pause{Start: p.Start.Sub(c.began), End: p.End.Sub(c.began)})
	}
	return pauses
}
