package service

import (
	"net/netip"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Streak is a run of a flow's probes that all show one state.
type Streak struct {
	Length int
	// Since is when the first was sent.
	Since   history.Time
	reached oracle.Set
}

// Add extends the streak by a probe, or ends it if the probe has findings.
func (s *Streak) Add(p *history.Probe, findings []rules.Finding) {
	if len(findings) > 0 {
		*s = Streak{}
		return
	}
	if p.Defect != "" {
		return
	}
	if s.Length == 0 {
		s.Since = p.Sent
	}
	s.Length++
	if s.reached == nil {
		s.reached = oracle.Set{}
	}
	for _, a := range p.Arrivals {
		s.reached[a.Backend] = true
	}
}

// Unreached lists the backends that the flow's new connections must reach, and that the streak has not.
func (s *Streak) Unreached(f *history.Flow, e *Expectation) []netip.AddrPort {
	// A target may hash a fixed port, or a client with affinity, to one backend.
	if f.Mode != timeline.New || f.SourcePort != 0 || e.MaySkew {
		return nil
	}
	var unreached []netip.AddrPort
	for _, backend := range e.Eligible.Sorted() {
		if !s.reached[backend] {
			unreached = append(unreached, backend)
		}
	}
	return unreached
}
