package simulated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/sandbox"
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

// program is what each process of a component does in its first thread. An error ends the process.
type program func(*process, *thread) error

// component is an agent or a controller, which runs as one process after another. It implements world.Process.
type component struct {
	*environment
	host string
	log  *sandbox.Log
	// client is its view of the API.
	client  *client
	program program
	// inspect answers a hook's query. It is nil for a controller.
	inspect func(query string) (string, error)
	// onGap is called in the pause before each write that counts, in which flows should send.
	onGap func()

	spec    runner.Component
	process *process
	exit    *world.Exit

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
	// contacted means that it has begun to watch, and notReady says why it is not ready.
	contacted bool
	notReady  func() error
}

func (c *component) Start(_ string, spec runner.Component) error {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{component: c, ctx: ctx}
	p.log = slog.New(slog.NewTextHandler(c.log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(c.clock.Now())
		}
		return a
	}}))
	p.cleanup = append(p.cleanup, cancel, c.client.hangUp)
	c.spec, c.process, c.exit = spec, p, nil
	c.clock.After(c.between(minStart, maxStart), func() {
		if c.process == p {
			p.spawn(func(t *thread) error { return c.program(p, t) })
		}
	})
	return nil
}

// Stop lets the process finish what it is doing, unless it is killed.
func (c *component) Stop(kill bool) error {
	for end := c.clock.Now() + stopGrace; !kill && c.busy() && c.clock.Now() < end; {
		c.clock.Advance(maxGap)
	}
	c.stops--
	if c.stops == 0 && c.interrupt != nil && !c.interrupt.Fail {
		c.interrupt = nil
	}
	c.end(nil)
	return nil
}

func (c *component) busy() bool {
	return c.process != nil && slices.ContainsFunc(c.process.threads, func(t *thread) bool { return t.busy })
}

// end ends the present process, if there is one. The exit is nil if it was stopped.
func (c *component) end(exit *world.Exit) {
	p := c.process
	if p == nil {
		return
	}
	c.process, c.exit = nil, exit
	for _, undo := range p.cleanup {
		undo()
	}
	for _, t := range p.threads {
		t.Kill()
	}
}

func (c *component) Gate() world.Gate    { return c.client }
func (c *component) Exited() *world.Exit { return c.exit }
func (c *component) Contacted() bool     { return c.process != nil && c.process.contacted }

// Exec takes a hook of the native agent, whose one argument is a query.
func (c *component) Exec(command []string, _ map[string]string) (string, error) {
	return c.inspect(command[1])
}

func (c *component) Ready() error {
	if c.spec.ReadyURL == "" {
		return nil
	}
	if c.process == nil || c.process.notReady == nil {
		return errors.New("it has not started")
	}
	return c.process.notReady()
}

func (c *component) note(text string) {
	_, _ = fmt.Fprintf(c.log, "--- %.6fs: %s\n", c.clock.Now().Seconds(), text)
}

// Interrupt implements world.Interruptible.
func (c *component) Interrupt(in timeline.Interrupt, stops int) {
	c.interrupt, c.countdown, c.stops = &in, in.Write, stops
}

// gaps ends a step. It returns the interruptions that the step had room for, and forgets one that never came.
func (c *component) gaps() (gaps []timeline.Interrupt) {
	for write := 1; write <= c.writes && c.process != nil; write++ {
		gaps = append(gaps, timeline.Interrupt{Node: c.host, Write: write}, timeline.Interrupt{Node: c.host, Write: write, Fail: true})
	}
	c.writes, c.interrupt = 0, nil
	return gaps
}

// spawn starts a thread. An error of its ends the process.
func (p *process) spawn(body func(*thread) error) {
	c := p.component
	t := &thread{process: p, busy: true, counts: true}
	t.Process = c.clock.Go(0, func(*sim.Process) {
		err := body(t)
		if err == nil || c.process != p {
			return
		}
		exit := &world.Exit{At: c.Now(), Status: "exit status 1", Output: err.Error()}
		if errors.Is(err, errInterrupted) {
			exit.Reason = history.WriteFailed
		}
		c.end(exit)
	})
	p.threads = append(p.threads, t)
}
