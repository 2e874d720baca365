package checks

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// gateways judges what the gateway and members controllers owe beyond each single probe.
func (j *judging) gateways() {
	if t := &j.h.Timeline; !t.Runs(timeline.GatewayController) && !t.Runs(timeline.MembersController) {
		return
	}
	for i := range j.h.Flows {
		if f := &j.h.Flows[i]; !f.Canary && f.To.Via == timeline.Gateway {
			j.followable(f)
			j.weights(f)
		}
	}
	j.statuses()
	j.shardZero()
	j.foreignSlices()
	j.revocations()
}

func (j *judging) followable(f *history.Flow) {
	if why := j.model.Expect(f, expect.Span{From: f.Start, To: f.End - 1}).Beyond(); why != "" {
		j.doubt("flow %s cannot be judged: %s", f.Name, why)
	}
}

// statuses judges the status when it is due and at the end of its step, and what was written since it last was right.
func (j *judging) statuses() {
	var rested history.Time
	for _, step := range j.h.Steps {
		if step.StatusDue == 0 {
			continue
		}
		at, finding := step.StatusDue, j.model.Misreported(step.StatusDue)
		if finding == nil {
			at, finding = step.End, j.model.Misreported(step.End)
		}
		if finding != nil {
			j.violate(finding.Promise, at, "%s", finding.Text)
			rested = 0
			continue
		}
		if rested > 0 {
			if why := j.model.Disclosure(rested, step.End); why != "" {
				j.violate(timeline.Isolation, step.StatusDue, "%s", why)
			}
			j.needlessWrites(rested, step.End)
		}
		rested = step.End
	}
}
