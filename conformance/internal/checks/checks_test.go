package checks_test

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	tcp, udp = timeline.TCP, timeline.UDP
	fresh    = timeline.New
	kept     = timeline.Held
)

// story is a history with the one promise that it breaks, or "doubt", or "" for a pass.
type story struct {
	name, want string
	write      func(*scene)
}

func tell(t *testing.T, stories ...story) {
	t.Helper()
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := newScene(t)
			story.write(s)
			if got, j := s.verdict(); got != story.want {
				t.Errorf("got %q, want %q: %+v", got, story.want, j)
			}
		})
	}
}

// inside sends from a pod to the ClusterIP: first what is given, then whatever follows.
func inside(protocol timeline.Protocol, mode timeline.Mode, results ...string) func(...func(*scene)) func(*scene) {
	return func(then ...func(*scene)) func(*scene) {
		return func(s *scene) {
			s.open("client", timeline.ClusterIP, protocol, mode)
			s.send(results...)
			for _, next := range then {
				next(s)
			}
		}
	}
}

func sends(results ...string) func(*scene) { return func(s *scene) { s.send(results...) } }

func lists(protocol timeline.Protocol, pods ...string) func(*scene) {
	return func(s *scene) { s.list(protocol, ready(pods...)...) }
}

func lacks(feature timeline.Feature) func(*scene) { return func(s *scene) { s.lack(feature) } }

var settles = (*scene).settle

func TestContinuity(t *testing.T) {
	tell(t,
		story{"a flow that stays", "", inside(udp, kept, "u1", "u1")()},
		story{"a UDP flow that moves", "continuity", inside(udp, kept, "u1", "u2")()},
		story{"one lost datagram", "continuity", inside(udp, kept, "u1", "lost", "u1")()},
		story{"a reset", "continuity", inside(tcp, kept, "t1", "reset")()},
		story{"a retransmission", "continuity", inside(tcp, kept, "t1")(func(s *scene) { s.send("t1").Retransmitted = true })},
		story{"a move while another backend leaves", "continuity", inside(udp, kept, "u1")(lists(udp, "u1", "stranger"), sends("stranger"))},
		story{"an unconnected socket that a change moves", "continuity", inside(udp, timeline.Unconnected, "u1")(lists(udp, "u1", "stranger"), sends("stranger"))},
		story{"and where UDP is not tracked", "", inside(udp, timeline.Unconnected, "u1")(lacks(timeline.FeatureUDPTracking), lists(udp, "u1", "stranger"), sends("stranger"))},
		story{"which excuses no move without a change", "continuity", inside(udp, timeline.Unconnected, "u1")(lacks(timeline.FeatureUDPTracking), sends("u2"))},
		story{"nor that of a connected socket", "continuity", inside(udp, kept, "u1")(lacks(timeline.FeatureUDPTracking), lists(udp, "u1", "stranger"), sends("stranger"))},
		story{"a loss on leaving a removed backend", "", inside(udp, kept, "u1")(lists(udp, "u2"), sends("lost", "u2"))},
		story{"a loss that a later change must not excuse", "continuity", inside(udp, kept, "u1")(func(s *scene) {
			s.send("lost").Done += time.Second
			s.send("u1")
			s.list(udp, ready("u2")...)
		})},
		story{"a reset after removal, where draining is declared", "continuity", inside(tcp, kept, "t1")(lists(tcp, "t2"), sends("reset"))},
		story{"and where it is not", "", inside(tcp, kept, "t1")(lacks(timeline.FeatureTCPDrain), lists(tcp, "t2"), sends("reset"))},
		story{"a reset by a killed backend", "", inside(tcp, kept, "t1")(func(s *scene) { s.fault(history.Dead, "t1") }, sends("reset"))},
		story{"a loss to a partitioned node", "", inside(udp, kept, "u2")(func(s *scene) { s.fault(history.Partitioned, "b") }, sends("lost"))},
		story{"a loss beside a partitioned node", "continuity", inside(udp, kept, "u1")(func(s *scene) { s.fault(history.Partitioned, "b") }, sends("lost"))},
		story{"a loss while the target is down", "continuity", inside(udp, kept, "u1")(func(s *scene) { s.fault(history.Stopped, "a") }, sends("lost"))},
	)
}

func TestSeparation(t *testing.T) {
	dropUDP := func(s *scene) { s.edit(func(dns *timeline.Service) { dns.Ports = dns.Ports[:1] }) }
	tell(t,
		story{"TCP at a UDP backend", "separation", inside(tcp, fresh, "t1", "u1")()},
		story{"UDP at a TCP backend", "separation", inside(udp, kept, "t2")()},
		story{"a changed protocol", "separation", inside(udp, fresh, "u1")(func(s *scene) { s.send("u1").Arrivals[0].Protocol = tcp })},
		story{"an undeclared protocol that is answered", "separation", inside(udp, fresh, "u1")(dropUDP, settles, sends("t1"))},
		story{"an undeclared protocol that is not", "", inside(udp, fresh, "u1")(dropUDP, settles, sends("lost", "refused"))},
	)
}

func TestMembership(t *testing.T) {
	local := func(s *scene) {
		s.edit(func(dns *timeline.Service) { dns.InternalLocal = true })
		s.h.Objects = slices.Concat(s.h.Objects[len(s.h.Objects)-1:], s.h.Objects[1:len(s.h.Objects)-1])
		s.h.Objects[0].At = 0
	}
	terminating := func(others ...string) func(*scene) {
		return func(s *scene) {
			s.list(tcp, append(ready(others...), timeline.Endpoint{Pod: "stranger", State: timeline.Terminating})...)
			s.settle()
		}
	}
	tell(t,
		story{"a pod of no Service", "membership", inside(tcp, fresh, "t1", "stranger")()},
		story{"a backend before it is listed", "membership", inside(tcp, fresh, "stranger")(lists(tcp, "stranger"))},
		story{"a remote backend under the Local policy", "membership", func(s *scene) { local(s); inside(tcp, fresh, "t1", "t2")()(s) }},
		story{"a terminating backend beside a ready one", "membership", inside(tcp, fresh, "t1")(terminating("t1"), sends("stranger"))},
		story{"a terminating backend alone", "", inside(tcp, fresh, "t1")(terminating(), sends("stranger"))},
	)
}

func TestAvailability(t *testing.T) {
	unanswered := func(pod string) func(*scene) { return func(s *scene) { s.send(pod).Outcome = history.Lost } }
	tell(t,
		story{"a refusal", "availability", inside(tcp, fresh, "t1", "refused")()},
		story{"silence", "availability", inside(udp, fresh, "u1", "lost")()},
		story{"a refusal during a replacement", "availability", inside(tcp, fresh, "t1")(lists(tcp, "stranger"), sends("refused"))},
		story{"an answer lost as its backend is removed", "", inside(udp, fresh, "u1")(lists(udp, "u2"), unanswered("u1"))},
		story{"and as another is", "availability", inside(udp, fresh, "u1")(lists(udp, "u2"), unanswered("u2"))},
		story{"a reset during a removal", "availability", inside(tcp, fresh, "t1")(lists(tcp, "t2"), sends("reset"))},
		story{"one on a target that does not drain", "", inside(tcp, fresh, "t1")(lacks(timeline.FeatureTCPDrain), lists(tcp, "t2"), sends("reset"))},
		story{"a UDP flow that does not find its way back", "availability", inside(udp, kept, "u1")(
			lists(udp), settles, sends("lost"), lists(udp, "u1"), settles, sends("lost"))},
		story{"a refusal with no backend", "", inside(tcp, fresh, "t1")(lists(tcp), settles, sends("refused"))},
		story{"silence where refusal is declared", "availability", inside(tcp, fresh, "t1")(lists(tcp), settles, sends("lost"))},
		story{"and where it is not", "", inside(tcp, fresh, "t1")(lacks(timeline.FeatureReject), lists(tcp), settles, sends("lost"))},
		story{"a backend that is never reached", "availability", inside(tcp, fresh, slices.Repeat([]string{"t1"}, 42)...)((*scene).missDeadline)},
		story{"one that is reached only at first", "availability", inside(tcp, fresh, "t2")(sends(slices.Repeat([]string{"t1"}, 100)...), (*scene).missDeadline)},
		story{"too few connections to tell", "doubt", inside(tcp, fresh, slices.Repeat([]string{"t1"}, 41)...)((*scene).missDeadline)},
	)
}

func TestConvergence(t *testing.T) {
	canary := func(result string) func(*scene) {
		return func(s *scene) {
			s.h.Flows[0].Canary = true
			s.h.Flows[0].Probes = nil
			s.h.Canaries = []history.Canary{{Node: "a", Backend: netip.AddrPortFrom(s.addr("t2"), 53), Start: s.now, End: s.send(result).Done}}
		}
	}
	tell(t,
		story{"old backends while a change is pending", "", inside(tcp, fresh, "t1")(lists(tcp, "t2"), sends("t2", "t1", "t2"))},
		story{"a change that is undone", "convergence", inside(tcp, fresh, "t1")(lists(tcp, "t2"), sends("t2"), settles, sends("t1"))},
		story{"a stale UDP flow", "convergence", inside(udp, kept, "u1")(lists(udp, "u2"), sends("u1", "u1", "u1"), (*scene).missDeadline)},
		story{"a UDP flow that reaches nothing", "convergence", inside(udp, kept, "u1")(lists(udp, "u2"), settles, sends("lost"))},
		story{"a connection that drains", "", inside(tcp, kept, "t1")(lists(tcp, "t2"), settles, sends("t1"))},
		story{"a canary that shows", "", inside(tcp, fresh, "t1")(canary("t2"))},
		story{"a canary that does not", "convergence", inside(tcp, fresh, "t1")(canary("refused"))},
		story{"a canary that also reaches another pod", "membership", inside(tcp, fresh, "t1")(canary("t2"), sends("t1"))},
		story{"a target that ends", "convergence", inside(tcp, fresh, "t1")(func(s *scene) { s.h.Processes = []history.Process{{Exit: "ended"}} })},
	)
}

func TestAffinitySourceIntegrityAndIsolation(t *testing.T) {
	sticky := func(s *scene) {
		s.edit(func(dns *timeline.Service) { dns.Affinity = timeline.Duration(time.Minute) })
		s.settle()
	}
	masqueraded := func(local bool) func(*scene) {
		return func(s *scene) {
			s.edit(func(dns *timeline.Service) { dns.ExternalLocal = local })
			s.open("outside", timeline.NodePort, tcp, fresh)
			s.send("t1").Arrivals[0].Source = netip.AddrPortFrom(s.addr("a"), 1)
		}
	}
	ranged := func(allowed, result string) func(*scene) {
		return func(s *scene) {
			s.edit(func(dns *timeline.Service) { dns.SourceRanges = []string{allowed} })
			s.open("outside", timeline.LoadBalancer, tcp, fresh)
			s.send(result)
		}
	}
	tell(t,
		story{"a client that keeps its backend", "", inside(tcp, fresh, "t1")(sticky, sends("t2", "t2"))},
		story{"a client that does not", "affinity", inside(tcp, fresh, "t1")(sticky, sends("t2", "t1"))},
		story{"a client that was idle", "", inside(tcp, fresh, "t1")(sticky, sends("t2"), func(s *scene) { s.now += time.Minute }, sends("t1"))},
		story{"a source changed under Local", "source", masqueraded(true)},
		story{"a source changed under Cluster", "", masqueraded(false)},
		story{"an answer from the backend's address", "source", inside(udp, timeline.Unconnected, "u1")(func(s *scene) {
			s.send("u1").AnswerFrom = netip.AddrPortFrom(s.addr("u1"), 53)
		})},
		story{"one from a backend that the flow is leaving", "", inside(udp, timeline.Unconnected, "u1")(lists(udp, "u2"), func(s *scene) {
			s.send("u1").AnswerFrom = netip.AddrPortFrom(s.addr("u1"), 53)
		})},
		story{"changed bytes", "integrity", inside(tcp, kept, "t1")(func(s *scene) { s.send("t1").Corrupt = true })},
		story{"a malformed packet that is delivered", "integrity", inside(udp, timeline.Malformed, "u1")(func(s *scene) { s.send("u1").Defect = "a flaw" })},
		story{"a malformed packet that is not", "", inside(udp, timeline.Malformed, "u1")(func(s *scene) { s.send("lost").Defect = "a flaw" })},
		story{"a client within the source ranges", "", ranged("outside", "t1")},
		story{"a client outside them", "isolation", ranged("stranger", "t1")},
		story{"and one that is shut out", "", ranged("stranger", "lost")},
	)
}

func TestHealthChecks(t *testing.T) {
	check := func(status int, then ...func(*scene)) func(*scene) {
		return func(s *scene) {
			s.edit(func(dns *timeline.Service) { dns.ExternalLocal = true })
			s.open("outside", timeline.HealthCheck, tcp, fresh)
			for _, next := range then {
				next(s)
			}
			s.send("answered").Status = status
		}
	}
	withdrawn := func(s *scene) { s.edit(func(dns *timeline.Service) { dns.ExternalLocal = false }) }
	overIPv6 := func(s *scene) { s.h.Flows[0].To.Family = timeline.IPv6 }
	tell(t,
		story{"healthy in a family that the Service lacks", "", check(http.StatusOK, overIPv6)},
		story{"unhealthy in that family", "", check(http.StatusServiceUnavailable, overIPv6)},
		story{"healthy in that family with no backend", "membership", check(http.StatusOK, overIPv6, lists(tcp, "t2"), lists(udp, "u2"), settles)},
		story{"an answer in that family once the port is gone", "convergence", check(http.StatusServiceUnavailable, overIPv6, withdrawn, settles)},
		story{"healthy with a backend", "", check(http.StatusOK)},
		story{"unhealthy with a backend", "availability", check(http.StatusServiceUnavailable)},
		story{"healthy with none", "membership", check(http.StatusOK, lists(tcp, "t2"), lists(udp, "u2"), settles)},
		story{"unhealthy while the port closes", "", check(http.StatusServiceUnavailable, withdrawn)},
		story{"an answer after it should have", "convergence", check(http.StatusServiceUnavailable, withdrawn, settles)},
	)
}

func TestEconomyOfInspections(t *testing.T) {
	inspects := func(spec timeline.Inspect, output string) func(*scene) {
		return inside(tcp, fresh, "t1")(func(s *scene) {
			s.h.Inspections = []history.Inspection{{Inspect: timeline.Inspect{Name: "before"}, Output: "backends 3"}, {Inspect: spec, Output: output}}
		})
	}
	tell(t,
		story{"the same", "", inspects(timeline.Inspect{SameAs: "before"}, "backends 3")},
		story{"a leak", "economy", inspects(timeline.Inspect{SameAs: "before"}, "backends 4")},
		story{"something left", "economy", inspects(timeline.Inspect{Lacks: "4"}, "backends 4")},
		story{"something missing", "convergence", inspects(timeline.Inspect{Matches: "5", Promise: timeline.Convergence}, "backends 4")},
	)
}

func TestWaiversAndDoubts(t *testing.T) {
	steps := func(w timeline.Waiver) func(*scene) {
		w.Flows = []string{"flow"}
		return func(s *scene) { s.step(w) }
	}
	may := timeline.Waiver{Promise: timeline.Continuity, Unless: timeline.FeatureProtocolDowngrade}
	lacking := lacks(timeline.FeatureProtocolDowngrade)
	drops := func(s *scene) { s.h.Drops = []string{"UdpRcvbufErrors 1"} }
	tell(t,
		story{"a waiver on a target without the feature", "", inside(udp, kept, "u1")(lacking, steps(may), sends("u2"))},
		story{"on a target with it", "continuity", inside(udp, kept, "u1")(steps(may), sends("u2"))},
		story{"in another step", "continuity", inside(udp, kept, "u1")(lacking, steps(may), sends("u1"), func(s *scene) { s.step() }, sends("u2"))},
		story{"damage that is done", "", inside(udp, kept, "u1")(steps(timeline.Waiver{Must: true}), sends("lost"))},
		story{"damage that is not", "doubt", inside(udp, kept, "u1")(steps(timeline.Waiver{Must: true}), sends("u1"))},
		story{"damage does not excuse misdelivery", "separation", inside(udp, kept, "u1")(steps(timeline.Waiver{Must: true}), sends("t1"))},
		story{"a flow that is idle during a step", "doubt", inside(udp, kept, "u1")(func(s *scene) { s.step() })},
		story{"a loss when the testbed dropped packets", "doubt", inside(udp, kept, "u1", "lost")(drops)},
		story{"a move even then", "continuity", inside(udp, kept, "u1", "u2")(drops)},
		story{"a step that never ran", "doubt", inside(udp, kept, "u1")(func(s *scene) { s.h.Timeline.Steps = make([]timeline.Step, 1) })},
		story{"a flow that never started", "doubt", inside(udp, kept, "u1")(func(s *scene) {
			s.h.Timeline.Setup = []timeline.Action{{StartFlows: []timeline.Flow{{Name: "other"}}}}
		})},
	)
}
