package checks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// processes fails a target that ended unasked, since no later change can come into effect.
func (j *judging) processes() {
	for _, p := range j.h.Processes {
		if p.Failed() {
			j.violate(timeline.Convergence, p.End, "%s on node %s %s", p.Build, p.Node, p.Exit)
		}
	}
}

// canaries fails a target that did not act on a change. Leftover rules can carry all other traffic for it.
func (j *judging) canaries() {
	for _, c := range j.h.Canaries {
		if c.Flow < 0 || c.Flow >= len(j.h.Flows) {
			j.doubt("a canary on node %s has no flow", c.Node)
			continue
		}
		sent, reached := 0, false
		for _, p := range j.h.Flows[c.Flow].Probes {
			if p.Sent <= c.End && p.Done >= c.Start {
				sent++
				reached = reached || p.Outcome == history.Answered && slices.ContainsFunc(p.Arrivals, func(a history.Arrival) bool { return a.Backend == c.Backend })
			}
		}
		exited := slices.ContainsFunc(j.h.Processes, func(p history.Process) bool { return p.Failed() && p.End <= c.End })
		switch {
		case reached || exited || j.h.Error != "":
		case sent == 0:
			j.doubt("the canary on node %s sent nothing", c.Node)
		case c.Policy:
			j.violate(timeline.Convergence, c.Start, "policy on node %s does not follow changes: a canary NetworkPolicy opened %s, and none of %d connections in %s got there",
				c.Node, c.Backend, sent, (c.End - c.Start).Round(1e8))
		default:
			j.violate(timeline.Convergence, c.Start, "the target on node %s does not act on changes: a canary Service was pointed at %s, and none of %d connections in %s got there",
				c.Node, c.Backend, sent, (c.End - c.Start).Round(1e8))
		}
	}
}

// canaryProbes judges where a canary's probes went. They may fail while it changes, but can reach only a canary's backend.
func (j *judging) canaryProbes(f *history.Flow) {
	for seq, p := range f.Probes {
		if p.Corrupt {
			j.report(f, seq, expect.Finding{Promise: timeline.Integrity, Text: fmt.Sprintf("a payload of %d bytes arrived changed", p.Size)})
		}
		for _, a := range p.Arrivals {
			if !slices.ContainsFunc(j.h.Canaries, func(c history.Canary) bool { return c.Backend.Addr() == a.Backend.Addr() }) {
				j.report(f, seq, expect.Finding{Promise: timeline.Membership, Text: fmt.Sprintf("a canary reached %s (%s), which was never its backend", a.Pod, a.Backend)})
			}
		}
	}
}

func (j *judging) inspections() {
	for i, in := range j.h.Inspections {
		if in.Error != "" {
			j.doubt("inspecting %s on node %s: %s", in.Query, in.Node, in.Error)
		} else if unmet := expect.Unmet(in, j.h.Inspections[:i]); unmet != "" {
			j.violate(cmp.Or(in.Promise, timeline.Economy), in.At, "%s on node %s %s", in.Query, in.Node, unmet)
		}
	}
}
