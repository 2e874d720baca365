package engine

import (
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// recognise names the fault of the track record that each violation matches, if any does.
func recognise(result *reports.Result, t *timeline.Timeline, plan *targets.Plan) {
	for i := range result.Violations {
		v := &result.Violations[i]
		if v.Step == nil {
			continue
		}
		seen := trackrecord.Sighting{Scenario: result.Scenario, Rule: v.Rule, Build: plan.To.Release()}
		if v.Packet != nil {
			seen.Protocol = string(v.Packet.Protocol)
		}
		other := plan.From.Release()
		if t.Swaps() && lastSwap(t, v.Step.Index) != reports.OriginUpgrade {
			seen.Build, other = other, seen.Build
		}
		if start := t.StartIn(v.Step.Index); start != nil {
			seen.Replaced = seen.Build
			if start.Build != "" {
				seen.Replaced = other
			}
		}
		v.Known = trackrecord.Match(seen)
	}
}
