package cloud

import (
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
)

// churn counts changes of members. An eviction is the detach of a node that is still a candidate.
type churn struct{ evictions, needless, moves int }

// economy judges each attach and detach on the Service's balancer. One is
// needless if, in every state that the controller may have seen, it adds to the
// evictions: those made so far, and those that the limit and an even spread still force.
func (j checker) economy(service string, total *churn) {
	ops := slices.DeleteFunc(slices.Clone(j.H.Cloud.Operations), func(op history.Operation) bool {
		return op.Balancer != j.model.balancers[service] || op.Verb != history.Attach && op.Verb != history.Detach
	})
	for i, op := range ops {
		c := j.circumstances(service, op, ops[:i])
		for _, node := range op.Nodes {
			before := maps.Clone(c.members)
			applyTo(c.members, op, node)
			done := op.Error == "" || (j.model.versions(service, oracle.At(op.End))[0].Zones[node] != "") == (op.Verb == history.Attach)
			switch eviction := op.Verb == history.Detach && c.stillCandidate(node); {
			case len(before) == len(c.members):
				j.Violate(noNeedlessChange, op.Start, "the controller began to %s %s in %s, which was done or under way", op.Verb, node, service)
			case op.Rebalance && j.H.Timeline.Cloud.Rebalance == 0:
				j.Violate(noNeedlessChange, op.Start, "the controller moved %s in %s to rebalance, which was turned off", node, service)
			case op.Rebalance:
				total.moves += count(done && op.Verb == history.Detach)
			case len(c.demands) == 0: // the Service is gone
			case op.Verb == history.Attach && !slices.ContainsFunc(c.demands, func(d Demand) bool { return d.Candidates[node] == op.Zone }):
				j.Violate(onlyCandidates, op.Start, "the controller attached %s to %s, though it was no candidate", node, service)
			case op.Verb == history.Attach || eviction:
				needless := !c.justifies(node, before, count(eviction))
				total.evictions, total.needless = total.evictions+count(done && eviction), total.needless+count(done && needless)
				if needless && j.minimizesEvictions() {
					j.Violate(noNeedlessChange, op.Start, "the controller began to %s %s in %s, which costs an eviction that neither the limit nor an even spread forces", op.Verb, node, service)
				}
			}
		}
	}
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func applyTo(members map[string]string, op history.Operation, node string) {
	members[node] = op.Zone
	if op.Verb == history.Detach {
		delete(members, node)
	}
}

// circumstances are what the controller may have known when it began an operation.
type circumstances struct {
	// members are the balancer's, as they will be once the operations in flight have finished.
	members map[string]string
	demands []Demand
	// largest is the most that an elastic limit can have been.
	largest int
}

func (j checker) circumstances(service string, op history.Operation, earlier []history.Operation) circumstances {
	span := j.visibleSpan(op.Start)
	c := circumstances{members: map[string]string{}, demands: j.model.demands(service, span)}
	maps.Copy(c.members, j.model.versions(service, oracle.At(op.Start))[0].Zones)
	for _, pending := range earlier {
		for _, node := range pending.Nodes {
			if pending.End > op.Start {
				applyTo(c.members, pending, node)
			}
		}
	}
	for _, step := range j.H.Steps[j.H.StepAt(span.From) : j.H.StepAt(span.To)+1] {
		c.largest = max(c.largest, len(j.model.versions(service, oracle.At(step.Start))[0].Zones))
	}
	for _, d := range c.demands {
		c.largest = max(c.largest, min(d.Limit, len(d.Candidates)))
	}
	return c
}

// visibleSpan returns the span whose states the controller may act on at a moment.
// It has seen the cluster as it was at its own start, and at the start of any
// step in which it acted and came to rest.
func (j checker) visibleSpan(t history.Time) oracle.Span {
	span := oracle.Span{To: t}
	for _, p := range j.H.Processes {
		if p.Node == history.CloudHost && p.Start <= t && t < p.End {
			span.From = p.Start
		}
	}
	for _, step := range j.H.Steps[:j.H.StepAt(t)] {
		during := func(at history.Time) bool { return step.Start <= at && at <= step.End }
		acted := slices.ContainsFunc(j.H.Cloud.Operations, func(op history.Operation) bool { return !op.Rebalance && during(op.Start) })
		if acted && !j.model.Down(step.End) && !slices.ContainsFunc(j.H.Cloud.Missed, during) {
			span.From = max(span.From, step.Start)
		}
	}
	return span
}

// stillCandidate reports whether the node became a candidate, and then stayed one.
func (c circumstances) stillCandidate(node string) bool {
	is := func(d Demand) bool { return d.Candidates[node] != "" }
	first := slices.IndexFunc(c.demands, is)
	return first >= 0 && !slices.ContainsFunc(c.demands[first:], func(d Demand) bool { return !is(d) })
}

// justifies reports whether attaching or evicting the node, which led from before to the present members, wasted no eviction.
func (c circumstances) justifies(node string, before map[string]string, cost int) bool {
	for _, d := range slices.Backward(c.demands) {
		if d.Candidates[node] == "" {
			continue
		}
		for limit := d.Limit; limit == d.Limit || d.Elastic && limit <= c.largest; limit++ {
			if cost+d.Forced(c.members, limit) <= d.Forced(before, limit) {
				return true
			}
		}
	}
	return false
}
