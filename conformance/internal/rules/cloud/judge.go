package cloud

import (
	"cmp"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/service"
)

// route is what a judge remembers of a socket's way through the balancer.
type route struct {
	// node had the socket's last probe, which was sent at the time seen.
	node string
	seen history.Time
	// broken means that the connection has lost its node, and with it every claim.
	broken bool
	// former are the nodes that the socket has left, and that may still remember it.
	former []string
}

// judge follows a flow through the balancer.
type judge struct {
	*service.Judge
	model *Model
	route route
}

// Judge implements service.Path.
func (m *Model) Judge(plain *service.Judge, p *history.Probe, span oracle.Span) {
	j := &judge{Judge: plain, model: m}
	j.route, _ = plain.Memory.(route)
	if p.Reentry != "" {
		// The first node has lost the connection, and the second has got it afresh.
		lost, again := *p, *p
		lost.Outcome, lost.Arrivals, lost.Retransmitted, lost.Done = history.Lost, nil, false, p.Reentered
		again.Entry, again.Entered, again.Retransmitted = p.Reentry, p.Reentered, false
		j.next(&lost, span)
		p = &again
	}
	j.next(p, span)
	plain.Memory = j.route
}

func (j *judge) next(p *history.Probe, span oracle.Span) {
	j.ForgetAffinity() // each node has an affinity of its own
	if p.Fresh || j.Flow.Fresh() {
		j.route = route{}
		j.LeaveBackend()
	}
	was, node := j.route, cmp.Or(p.Entry, j.route.node)
	// The balancer changes by itself, so it is judged as it was when the probe passed, whatever the span.
	passed := oracle.Span{From: span.From, To: max(span.To, p.Sent, p.Entered)}
	switch {
	case was.broken:
	case p.Entry == "" && (node == "" || !j.Stream()):
		if what := service.Failure(p); what != "" && !j.model.Expect(j.Flow, passed).MayFail {
			j.Find(neverEmpty, "%s: the balancer sent it to no node", what).Loss = true
		}
	case was.node != "" && node != was.node:
		j.leave(p, passed)
		j.route.broken = j.Stream()
		if !j.Stream() {
			j.enter(p, node, span, passed)
		}
	case j.Stream() && service.Failure(p) != "" && j.cutOff(p, node):
		j.route.broken = true
	default:
		j.enter(p, node, span, passed)
	}
}

// drain is how long a detached node keeps the flow.
func (j *judge) drain() history.Time {
	if j.Stream() {
		return history.Time(j.model.H.Timeline.Cloud.Drain)
	}
	return 0
}

// drained reports whether the node was out of the balancer, with its drain run out, at some time of the span.
func (j *judge) drained(node string, span oracle.Span) bool {
	out := history.Never
	states := j.model.versions(serviceOf(j.Flow), oracle.Span{From: 0, To: span.To})
	for i, r := range states {
		end := span.To
		if i+1 < len(states) {
			end = states[i+1].At
		}
		if r.Zones[node] != "" {
			out = history.Never
		} else if out = min(out, r.At); end >= span.From && (end >= out+j.drain() || !r.Exists) {
			return true
		}
	}
	return false
}

// cutOff reports whether the end of a drain explains the failure of a connection's probe. A
// handshake, an acknowledgement or a second copy may have gone to another node, unrecorded.
func (j *judge) cutOff(p *history.Probe, node string) bool {
	by := max(p.Sent, p.Entered)
	if p.Fresh || p.Entry == "" || p.Outcome == history.Reset {
		by = max(by, p.Done)
	}
	return j.drained(node, oracle.Span{From: cmp.Or(j.route.seen, p.Sent), To: by})
}

// leave judges that the balancer took the socket away from its node.
func (j *judge) leave(p *history.Probe, passed oracle.Span) {
	old, name := j.route.node, serviceOf(j.Flow)
	allowed := j.drained(old, oracle.Span{From: j.route.seen, To: max(p.Sent, p.Entered)})
	if !j.Stream() && !allowed {
		allowed = !slices.Contains(j.model.reliable(name, passed), old)
	}
	if !allowed {
		j.Find(flowsKeepNode, "the balancer moved the flow from %s, which still had a claim to it, to %s", old, p.Entry)
	}
	j.route = route{former: append(slices.Clip(j.route.former), old)}
	j.LeaveBackend()
}

// enter judges that the probe went to the node, and then what the node did with it.
func (j *judge) enter(p *history.Probe, node string, span, passed oracle.Span) {
	m, whole, name := j.model, j.Flow, serviceOf(j.Flow)
	stayed := j.route.node == node
	member, _ := presence(m.versions(name, passed), node)
	switch {
	case !member && !stayed:
		j.Find(onlyCandidates, "the balancer sent a new flow to %s, which is no member", node)
	case !member && p.Entry != "" && j.overdrained(node, passed):
		j.Find(trafficLeavesNode, "the balancer still sends the flow to %s, whose drain has run out", node)
	case (!stayed || !j.Stream()) && !m.healthOf(name, node, passed).mayPass && len(m.reliable(name, passed)) > 0:
		j.Find(trafficLeavesNode, "the balancer still sends traffic to %s, which cannot pass its health check", node)
	}
	j.route.node, j.route.seen = node, p.Sent
	j.Flow = byWayOf(whole, node)
	if slices.Contains(j.route.former, node) {
		j.Flow.SourcePort = p.SourcePort // to the node, it is a flow that resumes
	}
	j.Plain(p, span)
	j.Flow = whole
}

// overdrained reports whether the node's drain had run out when the step before the span was applied.
func (j *judge) overdrained(node string, span oracle.Span) bool {
	h := j.model.H
	if len(h.Steps) == 0 {
		return false
	}
	applied := min(h.Steps[h.StepAt(span.From)].Applied, span.From)
	member, _ := presence(j.model.versions(serviceOf(j.Flow), oracle.Span{From: applied - j.drain(), To: span.To}), node)
	return !member
}
