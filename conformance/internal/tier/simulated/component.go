package simulated

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
)

const (
	// A process takes a seeded time to start.
	minStart, maxStart = time.Millisecond, 20 * time.Millisecond
	// The gap before a write is long enough for a held flow's probe and its answer. A new connection may span several gaps.
	minGap, maxGap = 3 * wire.Latency, 10 * wire.Latency
	// stopGrace is how long a process may take to finish what it is doing.
	stopGrace = 5 * time.Second
)

var (
	errKilled      = errors.New("the process has been killed")
	errInterrupted = errors.New("the scenario made this write fail")
)

// component is an agent or a controller, which runs as one process after another. It knows of the world only what its first fields give it.
type component struct {
	clock *sim.Clock
	// between returns a seeded duration.
	between func(least, most time.Duration) time.Duration
	// client is its view of the API.
	client *client
	// program is what each process does in its first thread. An error ends the process.
	program func(*process, *thread) error
	// onStart is told of each start, and what it returns of the end: with the error, if the process exited by itself.
	onStart func(runner.Build) (onEnd func(error))
	// onGap is told of the pause before each write that counts, in which flows should send.
	onGap func(time.Duration)

	log     bytes.Buffer
	build   runner.Build
	process *process

	// writes counts those since the last call of gaps that were not for a canary.
	writes int
	// interrupt is the one to come, after so many more writes and before so many more stops.
	interrupt        *timeline.Interrupt
	countdown, stops int
}

// process is one start of a component.
type process struct {
	component *component
	// ctx, the threads, and what cleanup undoes end with it.
	ctx     context.Context
	threads []*thread
	cleanup []func()
	log     *slog.Logger
	onEnd   func(error)
	// contacted means that it has begun to watch, and notReady says why it is not ready.
	contacted bool
	notReady  func() error
}

func (c *component) start(build runner.Build) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{component: c, ctx: ctx, onEnd: c.onStart(build)}
	p.log = slog.New(slog.NewTextHandler(&c.log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(c.clock.Now())
		}
		return a
	}}))
	p.cleanup = append(p.cleanup, cancel, c.client.hangUp)
	c.note("start " + build.Name)
	c.build, c.process = build, p
	c.clock.After(c.between(minStart, maxStart), func() {
		if c.process == p {
			p.spawn(func(t *thread) error { return c.program(p, t) })
		}
	})
}

// stop lets the process finish what it is doing, unless it is killed.
func (c *component) stop(kill bool) {
	for end := c.clock.Now() + stopGrace; !kill && c.busy() && c.clock.Now() < end; {
		c.clock.Advance(maxGap)
	}
	c.stops--
	if c.stops == 0 && c.interrupt != nil && !c.interrupt.Fail {
		c.interrupt = nil
	}
	c.note(map[bool]string{false: "stop with SIGTERM", true: "stop with SIGKILL"}[kill])
	c.end(nil)
}

func (c *component) busy() bool {
	return c.process != nil && slices.ContainsFunc(c.process.threads, func(t *thread) bool { return t.busy })
}

// end ends the present process, if there is one. The error is that with which it exited by itself.
func (c *component) end(exit error) {
	p := c.process
	if p == nil {
		return
	}
	c.process = nil
	for _, undo := range p.cleanup {
		undo()
	}
	for _, t := range p.threads {
		t.Kill()
	}
	p.onEnd(exit)
}

func (c *component) contacted() bool { return c.process != nil && c.process.contacted }

// ready is a readiness probe.
func (c *component) ready() error {
	if c.process == nil || c.process.notReady == nil {
		return errors.New("it has not started")
	}
	return c.process.notReady()
}

func (c *component) note(text string) {
	fmt.Fprintf(&c.log, "--- %.6fs: %s\n", c.clock.Now().Seconds(), text)
}

// arm prepares an interruption, which is one of the step's actions.
func (c *component) arm(in *timeline.Interrupt, step []timeline.Action) {
	c.interrupt, c.countdown, c.stops = in, in.Write, 0
	for _, a := range step[slices.IndexFunc(step, func(a timeline.Action) bool { return a.Interrupt == in }):] {
		if in.Stops(a) {
			c.stops++
		}
	}
}

// gaps ends a step. It returns the interruptions that the step had room for, and forgets one that never came.
func (c *component) gaps(name string) (gaps []timeline.Interrupt) {
	for write := 1; write <= c.writes && c.process != nil; write++ {
		gaps = append(gaps, timeline.Interrupt{Node: name, Write: write}, timeline.Interrupt{Node: name, Write: write, Fail: true})
	}
	c.writes, c.interrupt = 0, nil
	return gaps
}

// spawn starts a thread. An error of its ends the process.
func (p *process) spawn(body func(*thread) error) *thread {
	c := p.component
	t := &thread{process: p, busy: true, counts: true}
	t.Process = c.clock.Go(0, func(*sim.Process) {
		err := body(t)
		switch {
		case err == nil || c.process != p:
		case errors.Is(err, errInterrupted):
			// It was right to give up, and a kubelet would start it again.
			c.note("exit: " + err.Error())
			c.end(nil)
			c.start(c.build)
		default:
			c.end(err)
		}
	})
	p.threads = append(p.threads, t)
	return t
}
