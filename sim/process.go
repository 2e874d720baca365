package sim

import (
	"iter"
	"time"
)

// Process is code that can wait in the middle of a call. It runs only as an event of its clock, so never at the same time as another.
type Process struct {
	timer *Timer
	yield func(struct{}) bool
	stop  func()

	running, waiting, woken, killed bool
}

// Go starts a process after a delay. Every process must end or be killed.
func (c *Clock) Go(delay time.Duration, body func(*Process)) *Process {
	p := &Process{}
	var resume func() (struct{}, bool)
	resume, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		body(p)
	})
	p.timer = c.Timer(func() {
		p.running, p.waiting = true, false
		resume()
		p.running = false
	})
	p.timer.Set(delay)
	return p
}

// Now returns the date on the process's clock.
func (p *Process) Now() time.Time { return p.timer.clock.Time() }

// Sleep lets time pass. It returns false, and at once, for a process that has been killed.
func (p *Process) Sleep(d time.Duration) bool {
	if p.killed {
		return false
	}
	p.timer.Set(d)
	return p.yield(struct{}{})
}

// Wait is Sleep, but ends early if Wake is called, or has been since the last Wait.
func (p *Process) Wait(atMost time.Duration) bool {
	if p.woken {
		atMost = 0
	}
	p.waiting = true
	alive := p.Sleep(atMost)
	p.woken = false
	return alive
}

// Wake ends the process's present Wait, or its next.
func (p *Process) Wake() {
	if p.waiting && !p.woken && !p.killed {
		p.timer.Set(0)
	}
	p.woken = true
}

// Kill lets the process run to its end with no time passing. A process can kill itself.
func (p *Process) Kill() {
	p.killed = true
	p.timer.Stop()
	if !p.running {
		p.stop()
	}
}

// Killed reports whether Kill has been called.
func (p *Process) Killed() bool { return p.killed }
