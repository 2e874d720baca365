package checks

import (
	"cmp"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// processes fails a target that ended unasked, since no later change can come into effect.
func (j *judging) processes() {
	for _, p := range j.h.Processes {
		if p.Exit != "" {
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
		exited := slices.ContainsFunc(j.h.Processes, func(p history.Process) bool { return p.Exit != "" && p.End <= c.End })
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

func (j *judging) inspections() {
	for i, in := range j.h.Inspections {
		if in.Error != "" {
			j.doubt("inspecting %s on node %s: %s", in.Query, in.Node, in.Error)
		} else if unmet := expect.Unmet(in, j.h.Inspections[:i]); unmet != "" {
			j.violate(cmp.Or(in.Promise, timeline.Economy), in.At, "%s on node %s %s", in.Query, in.Node, unmet)
		}
	}
}
