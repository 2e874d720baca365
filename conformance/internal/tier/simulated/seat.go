package simulated

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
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

// seat is where an agent or a controller runs, one process after another.
type seat struct {
	w      *world
	name   string
	client *client
	log    bytes.Buffer
	// program is what a process does. It ends when the process is killed, or by an error.
	program func(*process) error
	// affects reports whether a flow could notice the seat's writes.
	affects func(*flow) bool

	build   string
	process *process

	// writes counts those of the present step that were not for a canary.
	writes int
	// interrupt is the one to come, after so many more writes and before so many more stops.
	interrupt        *timeline.Interrupt
	countdown, stops int
}

// process is one start of a seat's program.
type process struct {
	seat *seat
	log  *slog.Logger
	// record is its index in the history.
	record int
	// threads end with it, and so does what cleanup undoes.
	threads []*thread
	cleanup []func()
	// contacted means that it has begun to watch, and unready says why it is not ready.
	contacted bool
	unready   func() error
}

// thread is a goroutine of a process.
type thread struct {
	*sim.Process
	// busy means that it is in the middle of a change, and noticed that the change is more than a canary's.
	busy, noticed bool
}

func (w *world) addSeat(name string, laggard bool, program func(*process) error) *seat {
	s := &seat{w: w, name: name, client: w.api.newClient(laggard), program: program, affects: func(*flow) bool { return true }}
	w.seats[name] = s
	return s
}

func (w *world) Start(name, build string) error {
	s := w.seats[name]
	s.build = build
	s.start()
	return nil
}

func (s *seat) start() {
	w := s.w
	name := w.job.Builds[s.build].Name
	p := &process{seat: s, record: len(w.recorded.Processes)}
	p.log = slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(w.Now())
		}
		return a
	}}))
	s.note("start " + name)
	s.process = p
	w.recorded.Processes = append(w.recorded.Processes, history.Process{Node: s.name, Build: name, Start: w.Now(), End: history.Never})
	w.clock.After(w.between(minStart, maxStart), func() {
		if s.process == p {
			p.exitOn(s.program(p))
		}
	})
}

// spawn starts a thread. An error of its ends the process.
func (p *process) spawn(body func(*thread) error) *thread {
	t := &thread{busy: true, noticed: true}
	t.Process = p.seat.w.clock.Go(0, func(*sim.Process) { p.exitOn(body(t)) })
	p.threads = append(p.threads, t)
	return t
}

// idle waits for a wake-up, and reports whether the thread lives.
func (t *thread) idle(atMost time.Duration) bool {
	t.busy = false
	defer func() { t.busy = true }()
	return t.Wait(atMost)
}

func (p *process) exitOn(err error) {
	switch s := p.seat; {
	case err == nil || s.process != p:
	case errors.Is(err, errInterrupted):
		// It was right to give up, and a kubelet would start it again.
		s.note("exit: " + err.Error())
		s.end("")
		s.start()
	default:
		s.end("ended unasked, with exit status 1: " + err.Error())
	}
}

// end ends the present process, if there is one.
func (s *seat) end(exit string) {
	p := s.process
	if p == nil {
		return
	}
	s.process = nil
	s.client.hangUp()
	for _, t := range p.threads {
		t.Kill()
	}
	for _, undo := range p.cleanup {
		undo()
	}
	record := &s.w.recorded.Processes[p.record]
	record.End, record.Exit = s.w.Now(), exit
}

func (w *world) Stop(name string, kill bool) error {
	s := w.seats[name]
	for end := w.Now() + stopGrace; !kill && s.busy() && w.Now() < end; {
		w.clock.Advance(maxGap)
	}
	if s.stops--; s.stops == 0 && s.interrupt != nil && !s.interrupt.Fail {
		s.interrupt = nil
	}
	s.note(map[bool]string{false: "stop with SIGTERM", true: "stop with SIGKILL"}[kill])
	s.end("")
	return nil
}

func (s *seat) busy() bool {
	return s.process != nil && slices.ContainsFunc(s.process.threads, func(t *thread) bool { return t.busy })
}

func (s *seat) note(text string) { fmt.Fprintf(&s.log, "--- %.6fs: %s\n", s.w.Now().Seconds(), text) }

func (w *world) BeforeDowngrade(string) error { return nil } // the native agent has no such hook

func (w *world) Contacted(name string) bool {
	p := w.seats[name].process
	return p != nil && p.contacted && (name != history.CloudHost || w.cloud.ControllerAtWork())
}

func (w *world) Ready(name string) error {
	switch s := w.seats[name]; {
	case w.job.Builds[s.build].ReadyURL == "":
		return nil
	case s.process == nil || s.process.unready == nil:
		return errors.New("it has not started")
	default:
		return s.process.unready()
	}
}

// gap comes before each write. Old and new flows send meanwhile, and the scenario may have the write go wrong.
func (p *process) gap(t *thread) error {
	s, w := p.seat, p.seat.w
	if t.Killed() {
		return errKilled
	}
	if t.noticed {
		s.writes++
		for _, f := range w.flows {
			if !f.record.Canary && s.affects(f) {
				f.poke()
			}
		}
		pause := w.between(minGap, maxGap)
		if w.starved += pause; !t.Sleep(pause) {
			return errKilled
		}
	}
	in := s.interrupt
	if s.countdown--; in == nil || s.countdown > 0 {
		return nil
	}
	if s.interrupt = nil; in.Fail {
		s.note(fmt.Sprintf("write %d fails", in.Write))
		return errInterrupted
	}
	s.note(fmt.Sprintf("killed before write %d", in.Write))
	s.end("")
	return errKilled
}

func (s *seat) arm(in *timeline.Interrupt) {
	s.interrupt, s.countdown, s.stops = in, in.Write, 0
	actions := s.w.job.Timeline.Steps[s.w.step].Do
	for _, a := range actions[slices.IndexFunc(actions, func(a timeline.Action) bool { return a.Interrupt == in }):] {
		if a.Stop != nil && a.Stop.Node == s.name {
			s.stops++
		}
	}
}

// endStep notes the interruptions that the step had room for, and forgets those that never came.
func (w *world) endStep() {
	var gaps []timeline.Interrupt
	for _, name := range w.job.Timeline.Processes() {
		s := w.seats[name]
		for write := 1; write <= s.writes && s.process != nil; write++ {
			gaps = append(gaps, timeline.Interrupt{Node: name, Write: write}, timeline.Interrupt{Node: name, Write: write, Fail: true})
		}
		s.writes, s.interrupt = 0, nil
	}
	if w.step >= 0 {
		w.gaps = append(w.gaps, gaps)
	}
}
