package sockets

import (
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/traffic"
)

const (
	// tick is the time from one turn to the next. Probes that are sent together cost far less than one by one.
	tick = 3 * time.Millisecond
	// longestTurn is the most that one turn of the loop adds to the age of a probe.
	longestTurn = 20 * time.Millisecond
	overdue     = 200 * time.Millisecond
)

var tuning = traffic.Tuning{
	Tick: tick, CloseEvery: 1,
	// This ends before TCP would send a second SYN and hide the loss of the first.
	Connect:  traffic.Patience{Overdue: overdue, Lost: 900 * time.Millisecond},
	Datagram: traffic.Patience{Overdue: overdue, Lost: 1500 * time.Millisecond},
	Stream:   traffic.Patience{Overdue: overdue, Lost: 3 * time.Second},
	// A proxy is a process of its own, which a busy machine may keep waiting. It always answers, so nothing waits for its silence.
	HTTP: traffic.Patience{Overdue: time.Second, Lost: 15 * time.Second},
}

// Loop is the traffic.Transport of real sockets.
type Loop struct {
	sync.Mutex
	// Engine runs on the loop.
	Engine *traffic.Engine

	now    func() history.Time
	uptime time.Duration
	random *rand.Rand
	// alarms are in the order in which they were set.
	alarms []alarm

	poll     int
	sockets  []*socket // by descriptor
	opened   int32
	taps     []tap
	received []byte
	// tapped holds the headers of a frame, and the start of its payload.
	tapped [256]byte
}

type alarm struct {
	at  history.Time
	run func()
}

// Start starts a loop, which runs until the process ends.
func Start(now func() history.Time, seed uint64) (*Loop, error) {
	poll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	l := &Loop{now: now, poll: poll, random: rand.New(rand.NewPCG(seed, 0)), received: make([]byte, 1<<16)}
	l.Engine = traffic.New(l, tuning, seed)
	go l.run()
	return l, nil
}

// Now implements traffic.Transport.
func (l *Loop) Now() history.Time { return l.now() }

// Uptime implements traffic.Transport.
func (l *Loop) Uptime() time.Duration { return l.uptime }

// At implements traffic.Transport.
func (l *Loop) At(at history.Time, run func()) { l.alarms = append(l.alarms, alarm{at, run}) }

func (l *Loop) run() {
	events := make([]unix.EpollEvent, 256)
	var last, nextTurn history.Time
	for wait, idle := tick, true; ; {
		n, err := awaitEvents(l.poll, events, wait, idle)
		l.Lock()
		if err != nil && !errors.Is(err, unix.EINTR) {
			l.Engine.Fail(os.NewSyscallError("epoll_wait", err))
			l.Unlock()
			return
		}
		for _, event := range events[:max(n, 0)] {
			// An earlier event may have closed the socket, and another taken its descriptor.
			if s := l.sockets[event.Fd]; s != nil && s.number == event.Pad {
				s.ready(event.Events)
			}
		}
		now := l.now()
		l.uptime, last = l.uptime+min(now-last, longestTurn), now
		// Nothing new is sent, and nothing timed out, while answers wait to be read.
		if now >= nextTurn && n < len(events) {
			l.turn(now)
			nextTurn = now.Truncate(tick) + tick
		}
		wait, idle = max(nextTurn-l.now(), 0), len(l.alarms) == 0
		l.Unlock()
	}
}

// turn runs the alarms that are due. Those that they set wait for a later turn.
func (l *Loop) turn(now history.Time) {
	count, kept := len(l.alarms), 0
	for i := range count {
		if a := l.alarms[i]; a.at <= now {
			a.run()
		} else {
			l.alarms[kept] = a
			kept++
		}
	}
	l.alarms = append(l.alarms[:kept], l.alarms[count:]...)
}

// socket is a descriptor, which the loop may watch.
type socket struct {
	loop   *Loop
	fd     int
	closed bool
	// number tells it from earlier sockets with the same descriptor.
	number int32
	ready  func(events uint32)
}

func (s *socket) watch(events uint32, ready func(events uint32)) {
	l := s.loop
	l.opened++
	s.number, s.ready = l.opened, ready
	if s.fd >= len(l.sockets) {
		l.sockets = append(l.sockets, make([]*socket, s.fd+64)...)
	}
	l.sockets[s.fd] = s
	event := unix.EpollEvent{Events: events, Fd: int32(s.fd), Pad: s.number}
	l.Engine.Fail(os.NewSyscallError("epoll_ctl", unix.EpollCtl(l.poll, unix.EPOLL_CTL_ADD, s.fd, &event)))
}

func (s *socket) Close() {
	if s.closed {
		return
	}
	s.closed = true
	if s.ready != nil {
		s.loop.sockets[s.fd] = nil
		// A process that is being started shares the descriptor for a moment, which would keep it watched.
		_ = unix.EpollCtl(s.loop.poll, unix.EPOLL_CTL_DEL, s.fd, nil)
	}
	closeSocket(s.fd)
}

func (s *socket) Reset() {
	if !s.closed {
		_ = disconnect(s.fd)
		s.Close()
	}
}
