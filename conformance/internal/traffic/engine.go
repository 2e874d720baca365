package traffic

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Engine runs every client and backend of one world.
type Engine struct {
	transport Transport
	tuning    Tuning
	random    *rand.Rand

	flows []*Flow // by the number in their probes
	// phases has the last one given out, for each interval.
	phases  map[time.Duration]time.Duration
	payload []byte
	// datagrams numbers those that the engine cuts into fragments itself.
	datagrams uint16
	frames    frameReader
	err       error
}

// New returns an engine without flows or backends.
func New(transport Transport, tuning Tuning, seed uint64) *Engine {
	return &Engine{
		transport: transport, tuning: tuning, random: rand.New(rand.NewPCG(seed, 1)),
		phases: map[time.Duration]time.Duration{}, payload: make([]byte, timeline.MaxSize),
	}
}

// Err returns the first failure of the engine or its transport, after which its records prove nothing.
func (e *Engine) Err() error {
	e.transport.Lock()
	defer e.transport.Unlock()
	return e.err
}

// Fail is for the transport to report a failure of its own, while it holds its lock. Nil is none.
func (e *Engine) Fail(err error) {
	if err != nil {
		e.err = cmp.Or(e.err, fmt.Errorf("probes: %w", err))
	}
}

// Open prepares a flow, which sends nothing until it is given a pace.
func (e *Engine) Open(from Host, record history.Flow) *Flow {
	e.transport.Lock()
	defer e.transport.Unlock()
	record.Start, record.End = e.transport.Now(), history.Never
	f := &Flow{engine: e, host: from, number: len(e.flows), record: record, due: history.Never, alarm: history.Never}
	f.onAlarm = f.wake
	e.flows = append(e.flows, f)
	return f
}

// SendNow sends one more probe of each selected flow that has a pace, and room for it.
func (e *Engine) SendNow(selects func(*history.Flow) bool) {
	e.transport.Lock()
	defer e.transport.Unlock()
	for _, f := range e.flows {
		if f.interval > 0 && selects(&f.record) && f.hasRoom() {
			f.send()
			f.schedule()
		}
	}
}

// nextPhase spreads flows over their interval, so that together they sample time more finely than each.
func (e *Engine) nextPhase(interval time.Duration) time.Duration {
	if e.tuning.Tick == 0 {
		return 1 + time.Duration(e.random.Int64N(int64(time.Hour)))
	}
	e.phases[interval] += e.tuning.Tick
	return e.phases[interval]
}

// flowOf returns the flow that has sent the message's probe, or nil.
func (e *Engine) flowOf(m message) *Flow {
	if m.flow >= len(e.flows) || m.seq >= len(e.flows[m.flow].record.Probes) {
		return nil
	}
	return e.flows[m.flow]
}
