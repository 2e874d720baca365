// Package frames carries probes through the simulated network, in virtual time.
package frames

import (
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
)

// Timeout is far beyond any round trip. Nothing is sent twice and nothing is late, so silence is final.
const Timeout = 20 * time.Millisecond

// NewEngine returns an engine that runs on the clock.
func NewEngine(clock *sim.Clock, seed uint64) *traffic.Engine {
	patience := traffic.Patience{Overdue: Timeout, Lost: Timeout}
	tuning := traffic.Tuning{Latency: wire.Latency, Connect: patience, Stream: patience, HTTP: patience, Datagram: patience, CloseEvery: 4}
	return traffic.New(transport{clock}, tuning, seed)
}

// transport needs no lock, since only one thing on a clock runs at a time.
type transport struct{ clock *sim.Clock }

func (transport) Lock()                            {}
func (transport) Unlock()                          {}
func (transport) Flush()                           {}
func (t transport) Now() history.Time              { return t.clock.Stamp() }
func (t transport) Uptime() time.Duration          { return t.clock.Now() }
func (t transport) At(at history.Time, run func()) { t.clock.After(at-t.clock.Now(), run) }
