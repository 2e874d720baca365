package simulated

import (
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
)

const (
	// lostAfter is far beyond any round trip. Nothing is sent twice and nothing is late, so silence is final.
	lostAfter = 20 * time.Millisecond
	// One connection in so many is closed in order. The others are reset, which takes two packets less.
	orderlyEvery = 4
	// window bounds a flow's probes in flight.
	window = 64
)

// flow implements runner.Traffic.
type flow struct {
	w      *world
	from   *host
	number int
	record history.Flow
	// anywhere means that every node may have a say in the flow.
	anywhere bool

	interval     time.Duration
	next, expiry *sim.Timer
	expiring     bool
	flights      []flight
	// held is the connection that the flow keeps, if it has one now.
	held   connection
	closed bool
}

// flight is a probe that awaits its outcome.
type flight struct {
	seq int
	via connection
}

// ticket is the tag of a probe's packets.
type ticket struct {
	flow *flow
	seq  int
}

func (w *world) Open(spec timeline.Flow) (runner.Traffic, error) {
	from, t := w.hosts[spec.From], &w.job.Timeline
	record, err := w.book.Flow(spec, from.Host)
	if err != nil {
		return nil, err
	}
	record.Start, record.End = w.Now(), history.Never
	f := &flow{w: w, from: from, record: record, number: len(w.flows), anywhere: t.Balanced(spec) || len(t.Controllers) > 0}
	f.expiry = w.clock.Timer(f.expire)
	f.next = w.clock.Timer(func() {
		f.next.Set(f.interval)
		f.poke()
	})
	w.flows = append(w.flows, f)
	return f, nil
}

func (f *flow) Pace(interval time.Duration) {
	if interval == 0 {
		f.next.Stop()
	} else if f.interval == 0 || interval < f.interval {
		f.next.Set(f.w.between(0, interval))
	}
	f.interval = interval
}

func (f *flow) View(use func(*history.Flow)) { use(&f.record) }

func (f *flow) Close() {
	if f.closed {
		return
	}
	f.Pace(0)
	f.closed, f.record.End = true, f.w.Now()
	for _, fl := range f.flights {
		f.record.Probes[fl.seq].Done = f.record.End
		fl.via.close(false)
	}
	if f.held != nil {
		f.held.close(f.record.SourcePort == 0)
	}
	f.flights, f.held = nil, nil
}

func (f *flow) udp() bool { return f.record.To.Protocol == timeline.UDP }

// poke sends a probe now, if the flow runs and has room for one.
func (f *flow) poke() {
	room := window
	if fresh := f.record.Fresh(); fresh && f.record.SourcePort != 0 || !fresh && !f.udp() {
		room = 1
	}
	if f.interval == 0 || len(f.flights) >= room {
		return
	}
	seq, via := len(f.record.Probes), f.held
	p := history.Probe{Sent: f.w.Now(), Outcome: history.Pending, Size: timeline.MinSize, Fresh: via == nil}
	if sizes := f.record.Sizes; len(sizes) > 0 {
		p.Size = sizes[seq%len(sizes)]
	}
	if via == nil {
		if via = f.connect(); via == nil {
			return // its port is still in use
		}
	}
	if !f.record.Fresh() {
		f.held = via
	}
	p.SourcePort = via.sourcePort()
	f.record.Probes, f.flights = append(f.record.Probes, p), append(f.flights, flight{seq, via})
	if !f.expiring {
		f.expiring = true
		f.expiry.Set(lostAfter)
	}
	via.send(seq)
}

func (f *flow) payload(seq int) []byte { return payloadOf(f.number, seq, f.record.Probes[seq].Size) }

// finish records a probe's outcome, unless it has one.
func (f *flow) finish(seq int, outcome history.Outcome) {
	i := slices.IndexFunc(f.flights, func(fl flight) bool { return fl.seq == seq })
	if i < 0 {
		return
	}
	p, via := &f.record.Probes[seq], f.flights[i].via
	p.Outcome, p.Done, f.flights = outcome, f.w.Now(), slices.Delete(f.flights, i, i+1)
	if answered := outcome == history.Answered; f.record.Fresh() || !answered && !f.udp() {
		if via.close(answered && f.record.SourcePort == 0 && seq%orderlyEvery == 0); f.held == via {
			f.held = nil
		}
	}
}

func (f *flow) expire() {
	for len(f.flights) > 0 {
		oldest := &f.record.Probes[f.flights[0].seq]
		if left := oldest.Sent + lostAfter - f.w.Now(); left > 0 {
			f.expiry.Set(left)
			return
		}
		oldest.Overdue = true
		f.finish(f.flights[0].seq, history.Lost)
	}
	f.expiring = false
}
