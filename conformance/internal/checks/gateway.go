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
	g := &gatewayJudging{j, editsOf(j.h), scriptOf(&j.h.Timeline)}
	g.statuses()
	g.shardZero()
	g.foreignSlices()
	g.revocations()
}

// gatewayJudging adds who wrote what.
type gatewayJudging struct {
	*judging
	edits  []edit
	script script
}

func (j *judging) followable(f *history.Flow) {
	if why := j.model.Expect(f, expect.Span{From: f.Start, To: f.End - 1}).Beyond(); why != "" {
		j.doubt("flow %s cannot be judged: %s", f.Name, why)
	}
}

// statuses judges the status when it is due and at the end of its step, and what was written since it last was right.
func (j *gatewayJudging) statuses() {
	rested := -1
	for i, step := range j.h.Steps {
		if step.StatusDue == 0 {
			continue
		}
		at, finding := step.StatusDue, j.model.Misreported(step.StatusDue)
		if finding == nil {
			at, finding = step.End, j.model.Misreported(step.End)
		}
		if finding != nil {
			j.violate(finding.Promise, at, "%s", finding.Text)
			rested = -1
			continue
		}
		if rested >= 0 {
			if why := j.model.Disclosure(j.h.Steps[rested].End, step.End); why != "" {
				j.violate(timeline.Isolation, step.StatusDue, "%s", why)
			}
			j.needlessWrites(rested, i)
		}
		rested = i
	}
}
