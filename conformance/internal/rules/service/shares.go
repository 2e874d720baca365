package service

import (
	"fmt"
	"net/netip"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// A backend's part of the new connections must lie between these multiples of an even share.
const leastShare, mostShare = 1.0 / 3, 2.0

// tally counts the new connections of one state, from all flows that enter at one node by one address. Flows
// count together, since two that take turns at a round-robin balancer may each see only some backends.
type tally struct {
	// flow and seq are its first probe.
	flow     *history.Flow
	seq      int
	backends []netip.AddrPort
	counts   map[netip.AddrPort]int
	total    int
}

func (m *Model) checkShares(j *rules.Judging) {
	type key struct {
		addr     netip.AddrPort
		protocol timeline.Protocol
		entry    string
		outside  bool
		epoch    int
	}
	var tallies []*tally
	byKey := map[key]*tally{}
	for i := range m.H.Flows {
		f := &m.H.Flows[i]
		if f.Canary || f.Mode != timeline.New || f.SourcePort != 0 || m.pathOf(f) != nil || m.Filter != nil {
			continue
		}
		q := m.Query(f, f.To.Protocol, oracle.Span{})
		for seq, p := range f.Probes {
			e := m.Expect(f, oracle.Span{From: m.Settled(f, p.Sent), To: max(p.Sent, p.Done)})
			if e.Mixed || e.MaySkew || e.MayFail || len(e.Eligible) != len(e.New) || len(p.Arrivals) != 1 || !e.Eligible[p.Arrivals[0].Backend] {
				continue
			}
			k := key{f.Addr, f.To.Protocol, q.Entry(), q.Host.Kind == history.Outside, m.Epoch(p.Sent)}
			if byKey[k] == nil {
				byKey[k] = &tally{flow: f, seq: seq, backends: e.Eligible.Sorted(), counts: map[netip.AddrPort]int{}}
				tallies = append(tallies, byKey[k])
			}
			byKey[k].counts[p.Arrivals[0].Backend]++
			byKey[k].total++
		}
	}
	for _, t := range tallies {
		t.judge(j)
	}
}

func (t *tally) judge(j *rules.Judging) {
	even := 1 / float64(len(t.backends))
	for _, backend := range t.backends {
		if rules.Implausible(t.counts[backend], t.total, leastShare*even, mostShare*even) {
			j.Report(t.flow, t.seq, rules.Finding{Rule: sharesAreEven, Lasts: true, Text: fmt.Sprintf(
				"%s, one of %d ready backends, got %d of %d new connections", backend, len(t.backends), t.counts[backend], t.total)})
			return
		}
	}
}
