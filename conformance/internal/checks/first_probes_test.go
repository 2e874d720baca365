package checks_test

import (
	"net/netip"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// proven ends the present step with a canary that got through on node a, and begins another.
func proven(s *scene) {
	backend, start := netip.AddrPortFrom(s.addr("t1"), 1), s.tick()
	if len(s.h.Flows) == 0 {
		s.h.Flows = make([]history.Flow, 1) // the place of the scene's own
	}
	s.h.Flows = append(s.h.Flows, history.Flow{Canary: true, Probes: []history.Probe{
		{Sent: start, Done: start, Outcome: history.Answered, Arrivals: []history.Arrival{{Backend: backend}}},
	}})
	s.h.Canaries = append(s.h.Canaries, history.Canary{Node: "a", Flow: len(s.h.Flows) - 1, Backend: backend, Start: start, End: start})
	unproven(s)
}

// unproven ends the present step with no canary, and begins another.
func unproven(s *scene) {
	s.h.Steps[len(s.h.Steps)-1].End = s.tick()
	s.step()
	s.h.Steps[len(s.h.Steps)-1].End = 0
}

// starts opens the scene's flow with no mark, as the runner does.
func starts(from string, via timeline.Exposure, protocol timeline.Protocol, mode timeline.Mode, port uint16) func(*scene) {
	return func(s *scene) {
		canaries := s.h.Flows[1:]
		s.open(from, via, protocol, mode)
		s.h.Flows = append(s.h.Flows, canaries...)
		s.h.Flows[0].Marks, s.h.Flows[0].SourcePort = nil, port
	}
}

func sequence(parts ...func(*scene)) func(*scene) {
	return func(s *scene) {
		for _, part := range parts {
			part(s)
		}
	}
}

func TestFirstProbesAreHeldToTheStateThatHadSettled(t *testing.T) {
	connects, holds := starts("client", timeline.ClusterIP, tcp, fresh, 0), starts("client", timeline.ClusterIP, tcp, kept, 20000)
	disconnected := func(s *scene) { s.fault(history.Disconnected, "a") }
	tell(t,
		story{"a late client that is served", "", sequence(proven, connects, sends("t1", "t2"))},
		story{"one that is reset at first", "availability", sequence(proven, connects, sends("reset", "reset", "t1"), settles, sends("t1"))},
		story{"a reused port at a removed backend", "convergence", sequence(proven, lists(tcp, "t2"), proven, holds, sends("t1"), settles, sends("t1"))},
		story{"a backend that is removed in the same step", "", sequence(proven, lists(tcp, "t2"), holds, sends("t1"))},
		story{"or in one that no canary has proven", "", sequence(proven, lists(tcp, "t2"), unproven, holds, sends("t1"))},
		story{"which excuses nothing older", "convergence", sequence(lists(tcp, "t2"), proven, lists(tcp, "t2", "stranger"), unproven, holds, sends("t1"))},
		story{"a step with no change needs no canary", "convergence", sequence(lists(tcp, "t2"), proven, unproven, holds, sends("t1"))},
		story{"a node whose events are held", "", sequence(proven, disconnected, lists(tcp, "t2"), proven, holds, sends("t1"))},
	)
}

func TestAFixedUDPPortResumesOnlyWhatItCouldHaveBegun(t *testing.T) {
	terminates := func(s *scene) {
		s.list(udp, append(ready("u2"), timeline.Endpoint{Pod: "u1", State: timeline.Terminating})...)
	}
	usedBefore := func(s *scene) {
		earlier := timeline.Flow{Name: "flow", SourcePort: 20000, To: timeline.Destination{Protocol: udp}}
		s.h.Timeline.Steps[len(s.h.Timeline.Steps)-1].Do = []timeline.Action{{StartFlows: []timeline.Flow{earlier}}}
	}
	dies := func(s *scene) { s.fault(history.Dead, "u1") }
	sockets := func(port uint16) func(*scene) { return starts("client", timeline.ClusterIP, udp, fresh, port) }
	shutOut := func(s *scene) { s.edit(func(dns *timeline.Service) { dns.SourceRanges = []string{"stranger"} }) }
	inside, outside := starts("client", timeline.ClusterIP, udp, kept, 20000), starts("outside", timeline.LoadBalancer, udp, kept, 20000)
	tell(t,
		story{"a port that was in use while the backend was ready", "", sequence(proven, usedBefore, terminates, proven, inside, sends("u1"))},
		story{"a port that was not", "convergence", sequence(proven, terminates, proven, inside, settles, sends("u1"))},
		story{"new sockets on a port that may lead to a dead backend", "", sequence(proven, usedBefore, terminates, dies, proven, sockets(20000), settles, sends("lost"))},
		story{"and on other ports", "availability", sequence(proven, usedBefore, terminates, dies, proven, sockets(0), settles, sends("lost"))},
		story{"a client that was always outside the source ranges", "isolation", sequence(shutOut, proven, outside, settles, sends("u1"))},
	)
}

func TestNoProbeGoesUnjudged(t *testing.T) {
	masqueraded := func(s *scene) { s.send("u1").Arrivals[0].Source = netip.AddrPortFrom(s.addr("a"), 1) }
	local := func(s *scene) { s.edit(func(dns *timeline.Service) { dns.ExternalLocal = true }) }
	datagrams := opens("outside", timeline.NodePort, udp, kept)
	tell(t,
		story{"an answer that no backend gave", "membership", inside(tcp, fresh, "t1", "answered")()},
		story{"a source that changes after the first datagram", "source", sequence(local, datagrams, sends("u1"), masqueraded)},
		story{"a flow that keeps the source that it began with", "", sequence(datagrams, masqueraded, local, settles, masqueraded)},
	)
}

// The backend leaves and returns, and the target acts on that only after the flow has once more been seen on it.
func TestAFlowMayMoveLateToADeadBackendThatIsListed(t *testing.T) {
	dead := func(s *scene) { s.fault(history.Dead, "u2") }
	late := func(then ...func(*scene)) func(*scene) {
		return inside(udp, kept, "u1")(dead, settles, sequence(then...), sends("u1", "lost", "lost"), (*scene).missDeadline)
	}
	tell(t,
		// The flow has shown the new state, so the runner has no reason to miss a deadline.
		story{"after its backend has left", "doubt", late(lists(udp, "u2"), lists(udp, "u1", "u2"))},
		story{"but not if that never did", "continuity", late()},
	)
}
