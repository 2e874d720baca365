package probe

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
)

const (
	// tick is the time from one turn to the next. Probes that are sent together cost far less than one by one.
	tick = 3 * time.Millisecond
	// longestTurn is the most that one turn of the loop adds to the age of a probe.
	longestTurn = 20 * time.Millisecond
)

// Engine runs every client and backend of one world.
type Engine struct {
	now  func() history.Time
	poll int

	mu      sync.Mutex
	sockets []*socket // by descriptor
	opened  int32
	flows   []*Flow // by the number in their probes
	running []*Flow
	exits   []*exit
	random  *rand.Rand
	// phases has the last one given out, for each interval.
	phases map[time.Duration]time.Duration
	// age is the time for which the loop has really run. Timeouts count in it.
	age               time.Duration
	received, sending []byte
	err               error
}

// New starts an engine, which runs until the process ends.
func New(now func() history.Time, seed uint64) (*Engine, error) {
	poll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	e := &Engine{
		now: now, poll: poll, random: rand.New(rand.NewPCG(seed, 0)), phases: map[time.Duration]time.Duration{},
		received: make([]byte, 1<<16), sending: make([]byte, 1<<16),
	}
	go e.loop()
	return e, nil
}

// Err returns the first failure of the engine's own, after which its records prove nothing.
func (e *Engine) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

func (e *Engine) fail(err error) {
	if err != nil {
		e.err = cmp.Or(e.err, fmt.Errorf("probes: %w", err))
	}
}

func (e *Engine) loop() {
	events := make([]unix.EpollEvent, 256)
	var last, ticked history.Time
	for wait, idle := tick, true; ; {
		n, err := awaitEvents(e.poll, events, wait, idle)
		e.mu.Lock()
		if err != nil && !errors.Is(err, unix.EINTR) {
			e.fail(os.NewSyscallError("epoll_wait", err))
			e.mu.Unlock()
			return
		}
		for _, event := range events[:max(n, 0)] {
			// An earlier event may have closed the socket, and another taken its descriptor.
			if s := e.sockets[event.Fd]; s != nil && s.number == event.Pad {
				s.ready(event.Events)
			}
		}
		now := e.now()
		e.age, last = e.age+min(now-last, longestTurn), now
		// Nothing new is sent, and nothing timed out, while answers wait to be read.
		if now >= ticked && n < len(events) {
			ticked = e.turn(now)
		}
		wait, idle = max(ticked-e.now(), 0), len(e.running) == 0
		e.mu.Unlock()
	}
}

// turn lets each flow expire and send probes, and returns when the next turn is due.
func (e *Engine) turn(now history.Time) history.Time {
	e.running = slices.DeleteFunc(e.running, func(f *Flow) bool { return f.closed })
	for _, f := range e.running {
		f.expire()
		if f.interval == 0 || f.due > now || !f.hasRoom() {
			continue
		}
		// A late turn makes up for no more than a tick.
		for burst := (tick + f.interval - 1) / f.interval; burst > 0 && f.hasRoom() && e.err == nil; burst-- {
			f.send()
		}
		f.due = f.dueAfter(now)
	}
	return now.Truncate(tick) + tick
}

// socket is a descriptor that the loop watches.
type socket struct {
	engine *Engine
	fd     int
	number int32
	ready  func(events uint32)
}

func (e *Engine) watch(fd int, events uint32, ready func(events uint32)) *socket {
	e.opened++
	s := &socket{engine: e, fd: fd, number: e.opened, ready: ready}
	if fd >= len(e.sockets) {
		e.sockets = append(e.sockets, make([]*socket, fd+64)...)
	}
	e.sockets[fd] = s
	e.fail(os.NewSyscallError("epoll_ctl", unix.EpollCtl(e.poll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd), Pad: s.number})))
	return s
}

func (s *socket) closed() bool { return s.engine.sockets[s.fd] != s }

func (s *socket) close() {
	if s.closed() {
		return
	}
	s.engine.sockets[s.fd] = nil
	// A process that is being started shares the descriptor for a moment, which would keep it watched.
	_ = unix.EpollCtl(s.engine.poll, unix.EPOLL_CTL_DEL, s.fd, nil)
	closeSocket(s.fd)
}

// reset closes a connection with a reset, at once, and leaves no state behind.
func (s *socket) reset() {
	if !s.closed() {
		_ = disconnect(s.fd)
		s.close()
	}
}
