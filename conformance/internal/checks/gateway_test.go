package checks_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// edgeCase wants one broken promise, or "doubt" or "", and some words in the message.
type edgeCase struct {
	want, says string
	play       func(*edgeScene)
}

func runEdgeCases(t *testing.T, cases map[string]edgeCase) {
	for name, c := range cases {
		s := newEdgeScene(t)
		c.play(s)
		if got, j := s.verdict(); got != c.want || !strings.Contains(fmt.Sprint(j.Violations, j.Doubts), c.says) {
			t.Errorf("%s: got %q, want %q with %q: %v %v", name, got, c.want, c.says, j.Violations, j.Doubts)
		}
	}
}

func TestTrafficThroughAGateway(t *testing.T) {
	revoked := func(kind string, mode timeline.Mode, settled bool, results ...string) func(*edgeScene) {
		return func(s *edgeScene) {
			s.through(kind, mode, toDNS)
			s.meet(1, map[bool]string{false: "t1", true: "u1"}[kind == "UDPRoute"])
			s.remove("ReferenceGrant", "default/allow")
			if settled {
				s.settle()
			}
			s.meet(1, results...)
		}
	}
	steady := func(kind string, mode timeline.Mode, backends string, times int, results ...string) func(*edgeScene) {
		return func(s *edgeScene) {
			s.through(kind, mode, backends)
			s.meet(times, results...)
		}
	}
	// rival adds a route that has no backend.
	rival := func(name, match string, result string) func(*edgeScene) {
		return func(s *edgeScene) {
			s.route("HTTPRoute", name, "{matches: ["+match+"]}")
			steady("HTTPRoute", timeline.New, toDNS, 1, result)(s)
		}
	}
	located := func(result string) func(*edgeScene) {
		return func(s *edgeScene) {
			s.farm("{name: a, ipv4: $(t1.IPv4), location: eu.fr}", "{name: b, ipv4: $(t2.IPv4), location: eu.dex}",
				"{name: c, ipv4: $(u1.IPv4), location: us.de}", "{name: d, ipv4: $(u2.IPv4), location: eu.de, ready: false}")
			steady("HTTPRoute", timeline.New, toFarm, 1, "t1", "t2", result)(s)
		}
	}
	const halves = toDNS + "," + toMissing
	runEdgeCases(t, map[string]edgeCase{
		"a revocation may take its time": {"", "", revoked("TCPRoute", timeline.New, false, "t2", "refused", "t1")},
		"but then stops connections":     {"isolation", "no ReferenceGrant", revoked("TCPRoute", timeline.New, true, "t2")},
		"and requests on an old one":     {"isolation", "no ReferenceGrant", revoked("HTTPRoute", timeline.Held, true, "500", "t1")},
		"and a UDP flow":                 {"isolation", "no ReferenceGrant", revoked("UDPRoute", timeline.Held, true, "u1")},
		"an old connection may go on":    {"", "", revoked("TCPRoute", timeline.Held, true, "t1", "reset")},
		"a denial is a refusal":          {"availability", "silence", revoked("TCPRoute", timeline.New, true, "lost")},
		"and is 500, not 503":            {"convergence", "503, where the status 500", revoked("HTTPRoute", timeline.New, true, "503")},
		"TCP at UDP's backend": {"separation", "UDP listener", func(s *edgeScene) {
			s.route("UDPRoute", "u", "{backendRefs: ["+toDNS+"]}")
			steady("TCPRoute", timeline.New, toDNS, 1, "u1")(s)
		}},
		"a request at a stranger":         {"membership", "stranger", steady("HTTPRoute", timeline.New, toDNS, 1, "stranger")},
		"an error despite backends":       {"availability", "answered 500", steady("HTTPRoute", timeline.New, toDNS, 1, "t1", "500")},
		"a held connection that is reset": {"continuity", "reset", steady("HTTPRoute", timeline.Held, toDNS, 1, "t1", "t2", "reset")},
		"a body that changes": {"integrity", "arrived changed", func(s *edgeScene) {
			steady("HTTPRoute", timeline.New, toDNS, 1, "t1")(s)
			s.h.Flows[0].Probes[0].Corrupt = true
		}},
		"a success that no backend gave": {"membership", "no backend received", steady("HTTPRoute", timeline.New, toMissing, 1, "500", "200")},
		"a new pod is served at once": {"availability", "refused", func(s *edgeScene) {
			s.through("TCPRoute", timeline.New, toDNS)
			labels("client", "new")(s.scene)
			s.meet(1, "refused", "t1")
		}},
		"weight zero gets traffic":       {"membership", "t1", steady("TCPRoute", timeline.New, "{namespace: default, name: dns, port: 53, weight: 0}", 1, "t1")},
		"an invalid half fails":          {"", "", steady("HTTPRoute", timeline.New, halves, 100, "t1", "500")},
		"an invalid half that moves":     {"membership", "where the weights give 50%", steady("TCPRoute", timeline.New, halves, 50, "t1", "t2")},
		"too much fails":                 {"availability", "where the weights give 50%", steady("HTTPRoute", timeline.New, halves, 100, "t1", "500", "500", "500", "500")},
		"a longer prefix wins":           {"membership", "the status 500", rival("z", "{path: {value: /cart}}", "t1")},
		"but only by whole elements":     {"", "", rival("a", "{path: {value: /car}}", "t1")},
		"a tie goes to the first name":   {"membership", "the status 500", rival("a", "{}", "t1")},
		"a pattern cannot be judged":     {"doubt", "leaves to implementations", rival("a", "{path: {type: RegularExpression, value: x}}", "stranger")},
		"the nearest members serve":      {"", "", located("t1")},
		"a far one does not":             {"membership", "u1", located("u1")},
		"nor does one that is not ready": {"membership", "u2", located("u2")},
		"a proxy that is down may refuse": {"", "", func(s *edgeScene) {
			s.fault(history.Stopped, "throughline-gateway")
			steady("HTTPRoute", timeline.New, toDNS, 1, "refused")(s)
		}},
		"but TCP must go on": {"availability", "refused", func(s *edgeScene) {
			s.fault(history.Stopped, "throughline-gateway")
			steady("TCPRoute", timeline.New, toDNS, 1, "refused")(s)
		}},
		"an API outage excuses nothing": {"availability", "503", func(s *edgeScene) {
			s.fault(history.Disconnected, "throughline-gateway")
			steady("HTTPRoute", timeline.New, toDNS, 1, "503")(s)
		}},
		"a listener in conflict is served": {"membership", "t1", func(s *edgeScene) {
			s.listen(edgeListeners + ",{name: x, protocol: HTTP, port: 53}")
			steady("TCPRoute", timeline.New, toDNS, 1, "t1")(s)
		}},
	})
}

func TestAGatewayThatStartsWithoutRoutesBreaksOnlyOurRuleIfItRecovers(t *testing.T) {
	for results, want := range map[string]string{
		"404 404 t1": "gateway-starts-with-its-routes", "404 404": "requests-are-served", "t1 404 t1": "requests-are-served",
	} {
		s := newEdgeScene(t)
		s.through("HTTPRoute", timeline.New, toDNS)
		s.fault(history.Stopped, "throughline-gateway")
		s.h.Faults[0].End = s.h.Faults[0].Start
		s.meet(1, strings.Fields(results)...)
		if _, j := s.verdict(); len(j.Violations) != 1 || j.Violations[0].Rule != want {
			t.Errorf("%s: got %v, want the rule %s", results, j.Violations, want)
		}
	}
}

func TestFairDrawsAreNeverTakenForWrongWeights(t *testing.T) {
	for seed := range uint64(40) {
		s, random := newEdgeScene(t), rand.New(rand.NewPCG(seed, 0))
		weight := []int{1, 9, 99}[seed%3]
		s.through("TCPRoute", timeline.New, fmt.Sprintf("{namespace: default, name: dns, port: 53, weight: %d},%s", weight, toMissing))
		for range 1 + random.IntN(400) {
			s.meet(1, map[bool]string{false: "t1", true: "refused"}[random.IntN(weight+1) == 0])
		}
		if got, j := s.verdict(); got != "" {
			t.Errorf("seed %d: %v", seed, j.Violations)
		}
	}
}

func TestTheTimeOfARevocationIsReported(t *testing.T) {
	s := newEdgeScene(t)
	s.through("TCPRoute", timeline.New, toDNS)
	s.remove("ReferenceGrant", "default/allow")
	s.meet(1, "t1", "refused", "t2", "refused", "refused") // each takes 2 ms
	if _, j := s.verdict(); fmt.Sprint(j.Figures) != "[{revocation stopped TCP within ms 7}]" {
		t.Errorf("the figures are %v", j.Figures)
	}
}

// reportEdge gives the class and the Gateway their status, with one TCPRoute.
func (s *edgeScene) reportEdge(attached int) {
	s.report("GatewayClass", "/ours", "{conditions: [<Accepted True Accepted>]}")
	s.report("Gateway", "default/edge", fmt.Sprintf("{listeners: [{name: http, %s}, {name: udp, %[1]s}, {name: tcp, %[1]s, attachedRoutes: %d}]}",
		"conditions: [<Accepted True Accepted>]", attached))
}

func (s *edgeScene) reportRoute(conditions string) {
	s.report("TCPRoute", "team/route", "{parents: [{parentRef: {namespace: default, name: edge}, controllerName: networking.throughline.test/gateway, conditions: ["+conditions+"]}]}")
}

func TestTheStatusOfGatewaysAndRoutes(t *testing.T) {
	const accepted, resolved, denied = "<Accepted True Accepted>,", "<ResolvedRefs True ResolvedRefs>", "<ResolvedRefs False RefNotPermitted no grant>"
	// after begins with a denied route whose status is right.
	after := func(change func(*edgeScene)) func(*edgeScene) {
		return func(s *edgeScene) {
			s.grant("UDPRoute")
			s.route("TCPRoute", "route", "{backendRefs: [{namespace: default, name: secret, port: 53}]}")
			s.reportEdge(1)
			s.reportRoute(accepted + denied)
			s.rest()
			change(s)
			s.rest()
		}
	}
	runEdgeCases(t, map[string]edgeCase{
		"all is right":                 {"", "", after(func(*edgeScene) {})},
		"a denial is not told":         {"convergence", "ResolvedRefs=True", after(func(s *edgeScene) { s.reportRoute(accepted + resolved) })},
		"a denial by its reason tells": {"convergence", "RefNotPermitted", after(func(s *edgeScene) { s.reportRoute(accepted + "<ResolvedRefs False BackendNotFound>") })},
		"a denial by its words tells": {"isolation", "has granted nothing", after(func(s *edgeScene) {
			s.list(timeline.TCP)
			s.reportRoute(accepted + "<ResolvedRefs False RefNotPermitted no grant, and no such Service>")
		})},
		"a denial takes acceptance away": {"convergence", "Accepted=False", after(func(s *edgeScene) { s.reportRoute("<Accepted False RefNotPermitted>," + denied) })},
		"a grant goes unnoticed":         {"convergence", "BackendNotFound", after(func(s *edgeScene) { s.grant("TCPRoute") })},
		"routes are miscounted":          {"convergence", "counts 0 attached routes", after(func(s *edgeScene) { s.reportEdge(0) })},
		"a conflict is not told": {"convergence", "Conflicted=false", after(func(s *edgeScene) {
			s.listen(edgeListeners + ",{name: x, protocol: TCP, port: 80}")
			s.reportEdge(1)
		})},
		"a parent that is gone stays": {"convergence", "a parent that it does not have", after(func(s *edgeScene) { s.remove("Gateway", "default/edge") })},
		"a write without a cause":     {"economy", "nothing had changed", after(func(s *edgeScene) { s.reportEdge(1) })},
		"a slice outlives its Gateway": {"economy", "is gone", after(func(s *edgeScene) {
			s.write(edgeRef("EndpointSlice", "default/left"), "ownerReferences: [{kind: Gateway, name: old, controller: true}]", "addressType: IPv4")
		})},
	})
}

func TestTheShardsOfANetworkService(t *testing.T) {
	const programmed = "{conditions: [<Programmed True Programmed>]}"
	// after begins with 201 members in the right shards.
	after := func(members []string, status string, change func(*edgeScene)) func(*edgeScene) {
		return func(s *edgeScene) {
			s.h.Timeline.Controllers = nil
			s.farm(someMembers(0, 201)...)
			s.shard(0, 0, 100)
			s.shard(1, 100, 200)
			s.shard(2, 200, 201)
			s.report("NetworkService", "team/farm", programmed)
			s.rest()
			s.farm(members...)
			change(s)
			s.report("NetworkService", "team/farm", status)
			s.rest()
		}
	}
	dropThird := func(s *edgeScene) { s.remove("EndpointSlice", "team/farm.shard-2") }
	odd := append(someMembers(0, 201), "{name: odd}")
	runEdgeCases(t, map[string]edgeCase{
		"the last member leaves":  {"", "", after(someMembers(0, 200), programmed, dropThird)},
		"a stale shard":           {"membership", "no member", after(someMembers(0, 200), programmed, func(*edgeScene) {})},
		"an empty shard too many": {"economy", "3 shards for 200", after(someMembers(0, 200), programmed, func(s *edgeScene) { s.shard(2, 0, 0) })},
		"a member is missing":     {"availability", "in no shard", after(someMembers(0, 202), programmed, func(*edgeScene) {})},
		"a member twice":          {"membership", "twice", after(someMembers(0, 201), programmed, func(s *edgeScene) { s.shard(2, 199, 201) })},
		"a shard of 101":          {"membership", "101 members", after(someMembers(0, 201), programmed, func(s *edgeScene) { s.shard(1, 100, 201) })},
		"one member rewrites all": {"economy", "rewrote the shards", after(someMembers(1, 201), programmed, func(s *edgeScene) {
			s.shard(0, 1, 101)
			s.shard(1, 101, 201)
			dropThird(s)
		})},
		"shard zero is recreated": {"economy", "shard zero of farm was deleted", after(someMembers(0, 200), programmed, func(s *edgeScene) {
			s.remove("EndpointSlice", "team/farm.shard-0")
			s.shard(0, 0, 100)
			dropThird(s)
		})},
		"partial programming is told": {"", "", after(odd, "{conditions: [<Programmed False MembersUnaddressable>]}", func(*edgeScene) {})},
		"partial programming is not":  {"convergence", "MembersUnaddressable", after(odd, programmed, func(*edgeScene) {})},
		"it hides a graver failure": {"convergence", "BackendTLSUnsupported", after(odd, "{conditions: [<Programmed False MembersUnaddressable>]}", func(s *edgeScene) {
			s.put("NetworkService", "team/farm", "{ports: [{name: tls, port: 443, appProtocol: https}], members: ["+strings.Join(odd, ",")+"]}")
		})},
		"a foreign slice is pruned": {"economy", "not its own", after(someMembers(0, 201), programmed, func(s *edgeScene) {
			s.h.Timeline.Setup = []timeline.Action{{PutSlice: &timeline.Slice{Name: "TCP"}}}
			s.remove("EndpointSlice", "default/TCP")
		})},
	})
}
