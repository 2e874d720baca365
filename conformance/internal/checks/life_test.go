package checks_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestEachRuleOfAConnectionsLifeAndANodesTroublesCanBeBroken(t *testing.T) {
	last := func(result string, change func(*history.Probe)) func(*scene) {
		return func(s *scene) { change(s.send(result)) }
	}
	flow := func(change func(*history.Flow)) func(*scene) { return func(s *scene) { change(&s.h.Flows[0]) } }
	shares := func(first, second int) func(*scene) {
		return inside(tcp, fresh, "t1")(sends(slices.Repeat([]string{"t1"}, first)...), sends(slices.Repeat([]string{"t2"}, second)...))
	}
	idle := func(silence time.Duration) func(*scene) {
		return inside(udp, kept, "u1")(last("u2", func(p *history.Probe) { p.Silence = silence }))
	}
	bystander := func(result string) func(*scene) {
		return sequence(inside(tcp, fresh, "t1")(sends(result)), flow(func(f *history.Flow) {
			f.Canary, f.Bystander, f.Addr = true, true, f.Probes[0].Arrivals[0].Backend
			f.To = timeline.Destination{Via: timeline.Direct, Pod: "t1", Family: timeline.IPv4, Protocol: tcp, Port: 53}
		}))
	}
	health := func(status int) func(*scene) {
		return func(s *scene) {
			s.open("outside", timeline.HealthCheck, tcp, fresh)
			s.h.Flows[0].To.Service = ""
			s.send("answered").Status = status
		}
	}
	balancer := func(proxied bool) func(*scene) {
		return func(s *scene) {
			s.edit(func(dns *timeline.Service) { dns.ProxyMode = proxied })
			s.open("client", timeline.LoadBalancer, tcp, fresh)
			s.send("t1")
		}
	}
	census := func(chains int) func(*scene) {
		return sequence(inside(tcp, fresh, "t1")(), func(s *scene) {
			s.h.Censuses = []history.Census{
				{Census: timeline.Census{Name: "before", Node: "a"}, Counts: map[string]int{"chains": 10}},
				{Census: timeline.Census{Name: "after", Node: "a", Against: "before"}, Counts: map[string]int{"chains": chains}},
			}
		})
	}
	flushed := func(s *scene) {
		s.h.Faults = append(s.h.Faults, history.Fault{Kind: history.Wiped, Host: "a", Start: s.tick(), End: s.tick()})
		s.settle()
	}
	for _, c := range []struct {
		rule          string
		broken, sound func(*scene)
	}{
		{"delivered-once", inside(udp, kept, "u1")(last("u1", func(p *history.Probe) { p.Arrivals = append(p.Arrivals, p.Arrivals[0]) })), inside(udp, kept, "u1")(sends("u1"))},
		{"delivered-once", inside(udp, kept, "u1")(last("u1", func(p *history.Probe) { p.AnsweredTwice = true })), inside(udp, kept, "u1")()},
		{"connection-end-arrives", inside(tcp, fresh, "t1")(last("t1", func(p *history.Probe) { p.Outcome, p.Unclosed = history.Lost, true })), inside(tcp, fresh, "t1")()},
		{"stray-segments-do-no-harm", inside(tcp, kept, "t1")(flow(func(f *history.Flow) { f.Strays = true }), sends("reset")), inside(tcp, kept, "t1")(sends("t1"))},
		{"idle-flow-survives", idle(10 * time.Second), idle(time.Minute)},
		{"shares-are-even", shares(970, 30), shares(700, 300)},
		{"bystanders-do-not-notice", bystander("lost"), bystander("t1")},
		{"proxy-reports-its-health", health(http.StatusServiceUnavailable), health(http.StatusOK)},
		{"proxied-address-is-left-alone", balancer(true), balancer(false)},
		{"nothing-leaks", census(50), census(12)},
		{"rules-come-back", inside(tcp, fresh, "t1")(flushed, sends("lost")), inside(tcp, fresh, "t1")(flushed, sends("t2"))},
	} {
		broken, sound := newScene(t), newScene(t)
		c.broken(broken)
		c.sound(sound)
		if _, j := broken.verdict(); !slices.ContainsFunc(j.Violations, func(v history.Violation) bool { return v.Rule == c.rule }) {
			t.Errorf("got %+v, want the rule %s", j.Violations, c.rule)
		}
		if _, j := sound.verdict(); len(j.Violations) > 0 {
			t.Errorf("beside %s, a sound history broke %+v", c.rule, j.Violations)
		}
	}
}
