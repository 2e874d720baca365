package scenarios_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func flowsOf(written *timeline.Timeline) []timeline.Flow {
	var flows []timeline.Flow
	for a := range written.Actions() {
		flows = append(flows, a.StartFlows...)
	}
	return flows
}

func TestHoldCoversEveryPortAndFamily(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		s.Families(timeline.IPv4, timeline.IPv6)
		c := declare(s)
		c.web.Edit(scenarios.UDP(53).To(c.pods))
		s.Hold(c.client, c.web)
	})
	got, want := map[string]int{}, map[string]int{}
	for _, f := range flowsOf(written) {
		got[f.To.String()+" "+string(f.Mode)]++
	}
	for _, family := range []string{" ", "6 "} {
		tcp, udp := "web:80/TCP"+family, "web:53/UDP"+family
		maps.Copy(want, map[string]int{tcp + "new": 1, tcp + "held": 6, udp + "new": 1, udp + "held": 2, udp + "unconnected": 2, udp + "one-way": 2})
	}
	if !maps.Equal(got, want) {
		t.Errorf("got the flows %v\nwant %v", got, want)
	}
}

func TestEveryWayIn(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := declare(s)
		c.web.Edit(scenarios.Type(timeline.LoadBalancer), scenarios.ExternalPolicy(scenarios.Local), scenarios.ExternalIP(true),
			scenarios.IPFamilies(timeline.IPv4, timeline.IPv6))
		s.Apply("{apiVersion: v1, kind: Service, metadata: {name: raw}}")
		_, hostPort := s.HostPort(c.b, "", scenarios.TCP(22))
		for _, to := range []scenarios.Frontend{
			c.web.ClusterIP().Ports(scenarios.UDP(80)), c.web.NodePort(c.b).At(timeline.Secondary), c.web.LoadBalancer(),
			c.web.ExternalIP(), c.web.HealthCheck(c.a), hostPort, s.Applied("raw", scenarios.TCP(1)),
		} {
			s.Hold(c.a, to.Family(timeline.IPv4), scenarios.Only(timeline.New))
		}
	})
	var got []string
	for _, f := range flowsOf(written) {
		got = append(got, f.Name)
	}
	want := []string{
		"a>web:80/UDP new#1", "a>web:80/TCP@NodePort(b secondary) new#1", "a>web:80/TCP@LoadBalancer new#1",
		"a>web:80/TCP@ExternalIP new#1", "a>web@HealthCheck(a) new#1", "a>:22/TCP@HostPort(b) new#1", "a>raw:1/TCP new#1",
	}
	if !slices.Equal(got, want) || len(written.Steps) != 1 {
		t.Errorf("got %d steps with the flows %q\nwant one with %q", len(written.Steps), got, want)
	}
}

func TestTrafficOptions(t *testing.T) {
	flows := flowsOf(write(t, func(s *scenarios.Script) {
		c := declare(s)
		s.Hold(c.client, c.web.ClusterIP().Ports(scenarios.UDP(1), scenarios.UDP(2), scenarios.TCP(1)),
			scenarios.Only(timeline.OneWay), scenarios.Count(2), scenarios.FromPort(5000),
			scenarios.Sweep(100, 350, 100), scenarios.NoChecksum(), scenarios.IPOptions())
	}))
	if len(flows) != 4 {
		t.Fatalf("got %d flows, want two for each UDP port", len(flows))
	}
	for i, f := range flows {
		if int(f.SourcePort) != 5000+i || f.Mode != timeline.OneWay || !slices.Equal(f.Sizes, []int{100, 200, 300}) || !f.NoChecksum || !f.Options {
			t.Errorf("flow %d is %+v", i, f)
		}
	}
}

func TestTrafficAfterAStepStartsInAStepOfItsOwn(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		s.Restart(c.a)
		more := s.Hold(s.Client(c.b), c.web, scenarios.Only(timeline.New))
		c.traffic.And(more).Stop()
		if got := more.Flows(); !slices.Equal(got, []string{"client-2>web:80/TCP new#1"}) {
			t.Errorf("got the flows %q", got)
		}
	})
	wantSteps(t, written.Steps[2:],
		"add pods => pod client-2@b",
		"start traffic => 1 flows",
		"stop traffic => stopFlows:[client-1>web:80/TCP new#1,client-2>web:80/TCP new#1]")
}
