package probe

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// How long a probe may stay unanswered, in the loop's own age.
const (
	// overdueAfter decides only when the runner may go on, never a verdict.
	overdueAfter = 200 * time.Millisecond
	// connectTimeout ends before TCP would send a second SYN and hide the loss of the first.
	connectTimeout  = 900 * time.Millisecond
	datagramTimeout = 1500 * time.Millisecond
	streamTimeout   = 3 * time.Second
)

const (
	// window bounds a flow's probes in flight, so that a slow target is not buried.
	window = 64
	// batch is how many sockets a flow of new connections opens on one visit to its host.
	batch = 32
)

// Flow is a running flow.
type Flow struct {
	engine *Engine
	host   *Host
	number int
	record history.Flow
	// nextHop takes crafted packets.
	nextHop net.HardwareAddr

	interval time.Duration
	due      history.Time
	// phase places the flow among those that began at the same pace. It is zero until then.
	phase   time.Duration
	flights []*flight
	// held is the connection that the flow keeps, if it has one now.
	held    connection
	spare   []int
	crafter *crafter
	closed  bool
}

// flight is a probe that awaits its outcome.
type flight struct {
	seq   int
	since time.Duration
	via   connection
}

// connection is one socket of a flow.
type connection interface {
	// send sends a probe, or arranges to once connected.
	send(seq int)
	sourcePort() uint16
	// timeout is how long the probe in flight may take.
	timeout() time.Duration
	// close ends the connection, by force unless orderly.
	close(orderly bool)
}

// Open prepares a flow, which sends nothing until it is given a pace.
func (e *Engine) Open(from *Host, record history.Flow, nextHop net.HardwareAddr) *Flow {
	e.mu.Lock()
	defer e.mu.Unlock()
	record.Start, record.End = e.now(), history.Never
	f := &Flow{engine: e, host: from, number: len(e.flows), record: record, nextHop: nextHop}
	e.flows, e.running = append(e.flows, f), append(e.running, f)
	return f
}

// Pace sets the time between probes. Zero sends no more.
func (f *Flow) Pace(interval time.Duration) {
	e := f.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	// Flows take the ticks in turn, so that together they sample time more finely than each.
	if interval > 0 && f.phase == 0 {
		e.phases[interval] += tick
		f.phase = e.phases[interval]
	}
	if f.interval = interval; interval > 0 {
		f.due = f.dueAfter(e.now())
	}
}

// dueAfter keeps the flow in its phase, however late the last probe was.
func (f *Flow) dueAfter(now history.Time) history.Time {
	return now + f.interval - (now+f.interval-f.phase%f.interval)%f.interval
}

// View lends the flow's record, which does not change meanwhile.
func (f *Flow) View(use func(*history.Flow)) {
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	use(&f.record)
}

// Close ends the flow. What is in flight stays pending.
func (f *Flow) Close() {
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	if f.closed {
		return
	}
	f.closed, f.interval, f.record.End = true, 0, f.engine.now()
	for _, fl := range f.flights {
		f.record.Probes[fl.seq].Done = f.record.End
		fl.via.close(false)
	}
	if f.held != nil {
		f.held.close(f.record.SourcePort == 0)
	}
	for _, fd := range f.spare {
		_ = unix.Close(fd)
	}
	if f.crafter != nil {
		_ = unix.Close(f.crafter.fd)
	}
	f.flights, f.held, f.spare = nil, nil, nil
}

func (f *Flow) udp() bool { return f.record.To.Protocol == timeline.UDP }

func (f *Flow) hasRoom() bool {
	fresh := f.record.Fresh()
	if fresh && f.record.SourcePort != 0 || !fresh && !f.udp() {
		return len(f.flights) == 0
	}
	// Flights are in order of age, so those that are overdue come first.
	n, room := len(f.flights), window
	if f.record.HTTP != nil {
		room = requestWindow
	}
	return n < room || f.record.Probes[f.flights[n-room].seq].Overdue
}

func (f *Flow) send() {
	e, seq := f.engine, len(f.record.Probes)
	p := history.Probe{Outcome: history.Pending, Size: timeline.MinSize, Fresh: f.held == nil}
	if sizes := f.record.Sizes; len(sizes) > 0 {
		p.Size = sizes[seq%len(sizes)]
	}
	via := f.held
	if via == nil {
		var err error
		if via, err = f.connect(seq); errors.Is(err, errPortBusy) {
			return
		} else if err != nil {
			e.fail(fmt.Errorf("flow %s: %w", f.record.Name, err))
			return
		}
	}
	if !f.record.Fresh() {
		f.held = via
	}
	p.SourcePort, p.Sent = via.sourcePort(), e.now()
	f.record.Probes = append(f.record.Probes, p)
	f.flights = append(f.flights, &flight{seq: seq, since: e.age, via: via})
	via.send(seq)
}

func (f *Flow) connect(seq int) (connection, error) {
	switch {
	case f.record.Mode == timeline.Malformed && seq%2 == 1:
		return f.craft()
	case f.record.To.Protocol == timeline.SCTP && !kernelHasSCTP():
		return f.associate()
	}
	fd, port, err := f.bound()
	switch {
	case err != nil:
		return nil, err
	case f.udp():
		return f.datagrams(fd, port), nil
	}
	return &streamClient{flow: f, stream: stream{socket: &socket{fd: fd}}, port: port}, nil
}

// errPortBusy means that a fixed port's last socket has not gone yet. The flow tries again when next due.
var errPortBusy = errors.New("the source port is in use")

// bound returns a new socket with its source port.
func (f *Flow) bound() (fd int, port uint16, err error) {
	if len(f.spare) == 0 {
		if err := f.host.Do(f.refill); err != nil {
			return -1, 0, err
		}
	}
	fd = f.spare[len(f.spare)-1]
	for range lowCount + highCount {
		if port = f.record.SourcePort; port == 0 {
			port = f.engine.nextPort(f.host)
		}
		err = bind(fd, netip.AddrPortFrom(f.record.Client, port))
		switch {
		case err == nil:
			f.spare = f.spare[:len(f.spare)-1]
			return fd, port, nil
		case !errors.Is(err, unix.EADDRINUSE):
			return -1, 0, fmt.Errorf("bind to %s: %w", f.record.Client, err)
		case f.record.SourcePort != 0:
			return -1, 0, errPortBusy
		}
	}
	return -1, 0, errors.New("the client has run out of ports")
}

func (f *Flow) refill() error {
	for len(f.spare) == 0 || f.record.Fresh() && len(f.spare) < batch {
		fd, err := newSocket(f.record.Client, f.record.To.Protocol)
		if err != nil {
			return err
		}
		f.spare = append(f.spare, fd)
		if err := configure(fd, f.record.Flow); err != nil {
			return err
		}
	}
	return nil
}

// payload returns a probe's bytes, which are valid until the next call.
func (f *Flow) payload(seq int) []byte {
	m := message{flow: f.number, seq: seq, size: f.record.Probes[seq].Size, kind: request}
	if !f.record.Answered() {
		m.kind = oneWay
	}
	return m.encode(f.engine.sending)
}

// finish records a probe's outcome. An answer counts however late it is.
func (f *Flow) finish(seq int, outcome history.Outcome) {
	f.engine.readExits()
	p := &f.record.Probes[seq]
	if f.closed || p.Outcome == history.Answered || p.Outcome != history.Pending && outcome != history.Answered {
		return
	}
	p.Outcome, p.Done = outcome, f.engine.now()
	i, found := slices.BinarySearchFunc(f.flights, seq, func(fl *flight, seq int) int { return fl.seq - seq })
	if !found {
		return
	}
	via := f.flights[i].via
	f.flights = slices.Delete(f.flights, i, i+1)
	if answered := outcome == history.Answered; f.record.Fresh() || !answered && !f.udp() {
		f.drop(via, answered && f.record.SourcePort == 0)
	}
}

// drop closes a connection, so that the next probe opens another.
func (f *Flow) drop(via connection, orderly bool) {
	if via.close(orderly); f.held == via {
		f.held = nil
	}
}

// answered takes a payload that came back. What is no answer to the flow is ignored.
func (f *Flow) answered(payload []byte, from netip.AddrPort) {
	m, ok := decode(payload)
	if !ok || m.flow != f.number || m.seq >= len(f.record.Probes) {
		return
	}
	p := &f.record.Probes[m.seq]
	p.Corrupt = p.Corrupt || !m.intact || m.kind != answer
	if from != f.record.Addr {
		p.AnswerFrom = from
	}
	f.finish(m.seq, history.Answered)
}

func (f *Flow) expire() {
	var lost []int
	for _, fl := range f.flights {
		age := f.engine.age - fl.since
		if age < overdueAfter {
			break
		}
		if fl.via.timeout() == requestTimeout && age < requestOverdue {
			continue
		}
		if f.record.Probes[fl.seq].Overdue = true; age >= fl.via.timeout() {
			lost = append(lost, fl.seq)
		}
	}
	for _, seq := range lost {
		f.finish(seq, history.Lost)
	}
}
