package checks_test

import (
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestWhatKubernetesDoesNotPromiseBreaksARuleOfOurOwn(t *testing.T) {
	down := func(s *scene) { s.fault(history.Stopped, "a") }
	rollback := func(s *scene) {
		s.step(timeline.Waiver{Promise: timeline.Continuity, Unless: timeline.FeatureProtocolDowngrade, Flows: []string{"flow"}})
	}
	stops := func(s *scene) {
		s.list(tcp, append(ready("t2"), timeline.Endpoint{Pod: "t1", State: timeline.Stopping})...)
	}
	for rule, write := range map[string]func(*scene){
		"new-connections-succeed":           inside(tcp, fresh, "t1")(sends("refused")),
		"serves-while-proxy-is-down":        inside(tcp, fresh, "t1")(down, sends("refused")),
		"rollback-keeps-services":           inside(tcp, fresh, "t1")(rollback, sends("refused")),
		"connection-survives":               inside(tcp, kept, "t1")(sends("reset")),
		"flows-survive-while-proxy-is-down": inside(tcp, kept, "t1")(down, sends("reset")),
		"connection-outlives-endpoint":      inside(tcp, kept, "t1")(stops, sends("reset")),
		"rollback-keeps-flows":              inside(tcp, kept, "t1")(rollback, sends("reset")),
	} {
		s := newScene(t)
		write(s)
		if _, j := s.verdict(); len(j.Violations) != 1 || j.Violations[0].Rule != rule {
			t.Errorf("got %+v, want the rule %s", j.Violations, rule)
		}
	}
}

func TestASocketThatConnectedBeforeItsPortExisted(t *testing.T) {
	balancesSockets := func(s *scene) { s.h.Features = append(s.h.Features, timeline.FeatureSocketBalancing) }
	ports := func(protocols ...timeline.Protocol) func(*scene) {
		return func(s *scene) {
			s.edit(func(dns *timeline.Service) {
				dns.Ports = nil
				for _, protocol := range protocols {
					dns.Ports = append(dns.Ports, portFor(protocol))
				}
			})
		}
	}
	early := func(mode timeline.Mode, results ...string) func(*scene) {
		return sequence(ports(tcp), inside(udp, mode, "lost")(ports(tcp, udp), settles, sends(results...)))
	}
	tell(t,
		story{"must reach it", "availability", early(kept, "lost")},
		story{"unless the target balances sockets", "", sequence(balancesSockets, early(kept, "lost"))},
		story{"which excuses no unconnected one", "availability", sequence(balancesSockets, early(timeline.Unconnected, "lost"))},
		story{"nor one that has been translated", "continuity", sequence(balancesSockets, early(kept, "u1", "lost"))},
		story{"nor one that connected later", "availability", sequence(balancesSockets, inside(udp, kept, "lost")())},
	)
}
