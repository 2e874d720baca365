package traffic

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// These bound a flow's probes in flight, so that a slow target is not buried.
const window, httpWindow = 64, 16

// Flow is a running flow.
type Flow struct {
	engine *Engine
	host   Host
	number int
	record history.Flow
	closed bool

	interval time.Duration
	// phase places the flow among those that began at the same pace. It is zero until then.
	phase time.Duration
	// due is the time of the next probe, and alarm the earliest at which the transport will call onAlarm.
	due, alarm history.Time
	onAlarm    func()

	// flights are in order of age.
	flights []flight
	// held is the socket that the flow keeps, if it has one now.
	held *client
	// sessions has the backend's end of each probe in flight, for a flow that acts there.
	sessions map[int]*session
	// speak sends from the backend that it last reached, if that is to speak first.
	speak func([]byte)
}

// flight is a probe that awaits its outcome.
type flight struct {
	seq int
	// since is the transport's uptime when it was sent.
	since time.Duration
	// via is nil for a malformed packet.
	via *client
}

// Pace sets the time between probes. Zero sends no more.
func (f *Flow) Pace(interval time.Duration) {
	e := f.engine
	e.transport.Lock()
	defer e.transport.Unlock()
	f.interval, f.due = interval, history.Never
	if interval == 0 {
		return
	}
	if f.phase == 0 {
		f.phase = e.nextPhase(interval)
	}
	f.due = f.dueAfter(e.transport.Now())
	f.schedule()
}

// View lends the flow's record, which does not change meanwhile.
func (f *Flow) View(use func(*history.Flow)) {
	f.engine.transport.Lock()
	defer f.engine.transport.Unlock()
	use(&f.record)
}

// Close ends the flow. What is in flight stays pending.
func (f *Flow) Close() {
	transport := f.engine.transport
	transport.Lock()
	defer transport.Unlock()
	if f.closed {
		return
	}
	f.closed, f.interval, f.due, f.record.End = true, 0, history.Never, transport.Now()
	for _, fl := range f.flights {
		f.record.Probes[fl.seq].Done = f.record.End
		f.drop(fl.via, false)
	}
	f.drop(f.held, f.record.SourcePort == 0)
	f.flights = nil
}

// dueAfter keeps the flow in its phase, however late the last probe was.
func (f *Flow) dueAfter(now history.Time) history.Time {
	return now + f.interval - (now+f.interval-f.phase%f.interval)%f.interval
}

// schedule sets an alarm for the next probe or timeout, unless an earlier one is set.
func (f *Flow) schedule() {
	transport, next := f.engine.transport, history.Never
	if f.hasRoom() {
		next = f.due
	}
	if len(f.flights) > 0 {
		next = min(next, transport.Now()+f.untilTimeout())
	}
	if next < f.alarm {
		f.alarm = next
		transport.At(next, f.onAlarm)
	}
}

func (f *Flow) wake() {
	e := f.engine
	now := e.transport.Now()
	if now < f.alarm {
		return // an earlier alarm took this one's place
	}
	f.expire()
	if f.due <= now && f.hasRoom() {
		// A late alarm makes up for no more than a tick.
		for burst := max(1, (e.tuning.Tick+f.interval-1)/f.interval); burst > 0 && f.hasRoom() && e.err == nil; burst-- {
			f.send()
		}
		f.due = f.dueAfter(now)
	}
	f.alarm = history.Never
	f.schedule()
}

func (f *Flow) udp() bool { return f.record.To.Protocol == timeline.UDP }

func (f *Flow) hasRoom() bool {
	fresh := f.record.Fresh()
	if fresh && f.record.SourcePort != 0 || !fresh && !f.udp() {
		return len(f.flights) == 0
	}
	n, room := len(f.flights), window
	if f.record.HTTP != nil || f.record.ServerName != "" {
		room = httpWindow
	}
	// Those that are overdue come first, and do not count.
	return n < room || f.record.Probes[f.flights[n-room].seq].Overdue
}

func (f *Flow) send() {
	seq := len(f.record.Probes)
	if f.record.Mode == timeline.Malformed && seq%2 == 1 {
		f.sendMalformed(seq)
		return
	}
	via, fresh := f.held, f.held == nil
	if fresh {
		var err error
		via, err = f.bind()
		if errors.Is(err, ErrPortInUse) {
			return // the fixed port's last socket has not gone yet, so the flow tries again when next due
		}
		if err != nil {
			f.engine.Fail(fmt.Errorf("flow %s: %w", f.record.Name, err))
			return
		}
	}
	if !f.record.Fresh() {
		f.held = via
	}
	f.launch(via, via.port, fresh)
	if !f.prompt(via, seq) {
		via.send(seq)
	}
}

// Reopen makes a flow that keeps a socket, and has nothing in flight, send at once from a new one.
func (f *Flow) Reopen() {
	f.engine.transport.Lock()
	defer f.engine.transport.Unlock()
	if len(f.flights) == 0 && f.interval > 0 {
		f.drop(f.held, true)
		f.send()
		f.schedule()
	}
}

// launch records the next probe as sent.
func (f *Flow) launch(via *client, port uint16, fresh bool) {
	transport, seq := f.engine.transport, len(f.record.Probes)
	p := history.Probe{Sent: transport.Now(), Outcome: history.Pending, SourcePort: port, Size: timeline.MinSize, Fresh: fresh}
	if sizes := f.record.Sizes; len(sizes) > 0 {
		p.Size = sizes[seq%len(sizes)]
	}
	if n := len(f.record.Silences); n > 0 && seq > 0 && f.record.Probes[seq-1].Sent < f.record.Silences[n-1].End {
		p.Silence = p.Sent - f.record.Probes[seq-1].Sent
	}
	f.record.Probes = append(f.record.Probes, p)
	f.flights = append(f.flights, flight{seq: seq, since: transport.Uptime(), via: via})
}

// payload returns a probe's bytes, which are valid until the next call.
func (f *Flow) payload(seq int) []byte {
	m := message{flow: f.number, seq: seq, size: f.record.Probes[seq].Size, kind: request}
	if !f.record.Answered() {
		m.kind = oneWay
	}
	return m.encode(f.engine.payload)
}

// finish records a probe's outcome. An answer counts however late it is.
func (f *Flow) finish(seq int, outcome history.Outcome) {
	f.engine.transport.Flush()
	p, answered := &f.record.Probes[seq], outcome == history.Answered
	if f.closed || p.Outcome == history.Answered || p.Outcome != history.Pending && !answered {
		return
	}
	p.Outcome, p.Done = outcome, f.engine.transport.Now()
	delete(f.sessions, seq)
	i, found := f.flightOf(seq)
	if !found {
		return
	}
	via := f.flights[i].via
	f.flights = slices.Delete(f.flights, i, i+1)
	if f.record.Fresh() || !answered && !f.udp() {
		f.drop(via, answered && f.record.SourcePort == 0 && seq%f.engine.tuning.CloseEvery == 0)
	}
	if f.due < f.alarm {
		f.schedule() // the next probe was waiting for room
	}
}

func (f *Flow) flightOf(seq int) (index int, found bool) {
	return slices.BinarySearchFunc(f.flights, seq, func(fl flight, seq int) int { return fl.seq - seq })
}

// drop closes a socket, if there is one, so that the next probe opens another.
func (f *Flow) drop(via *client, orderly bool) {
	switch {
	case via == nil:
	case orderly:
		via.conn.Close()
	default:
		via.conn.Reset()
	}
	if f.held == via {
		f.held = nil
	}
}

func (f *Flow) patience(fl flight) Patience {
	switch tuning := &f.engine.tuning; {
	case fl.via == nil:
		// No host may deliver it, so nothing waits long for its silence.
		return Patience{Overdue: tuning.Datagram.Overdue, Lost: tuning.Datagram.Overdue}
	case f.record.To.Protocol != timeline.TCP:
		return tuning.Datagram
	case f.record.ServerName != "":
		return tuning.HTTP
	case !fl.via.connected:
		return tuning.Connect
	case f.record.HTTP != nil:
		return tuning.HTTP
	default:
		return tuning.Stream
	}
}

// untilTimeout returns how long it is until a probe in flight becomes overdue or lost.
func (f *Flow) untilTimeout() time.Duration {
	first := history.Never
	for _, fl := range f.flights {
		patience := f.patience(fl)
		if f.record.Probes[fl.seq].Overdue {
			first = min(first, fl.since+patience.Lost)
		} else {
			first = min(first, fl.since+patience.Overdue)
		}
	}
	return max(first-f.engine.transport.Uptime(), 0)
}

func (f *Flow) expire() {
	var lost []int
	uptime := f.engine.transport.Uptime()
	for _, fl := range f.flights {
		age, patience := uptime-fl.since, f.patience(fl)
		if age >= patience.Overdue {
			f.record.Probes[fl.seq].Overdue = true
		}
		if age >= patience.Lost {
			lost = append(lost, fl.seq)
		}
	}
	for _, seq := range lost {
		f.finish(seq, history.Lost)
	}
}
