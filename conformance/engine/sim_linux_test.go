package engine

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func simulator(t testing.TB, options Options) *Engine {
	t.Helper()
	options.Tier = "sim"
	e, err := New(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

func quietly(int, string) {}

func TestOneSeedGivesOneHistoryWhateverRanBefore(t *testing.T) {
	e := simulator(t, Options{})
	historyOf := func(c Case, seed uint64) []byte {
		a := e.try(t.Context(), e.plan, c, seed, reports.Result{}, quietly)
		encoded, err := json.Marshal(a.history)
		if err != nil || a.result.Verdict != reports.Pass {
			t.Fatalf("%s: %v, %+v", c.Name, err, a.result)
		}
		return encoded
	}
	for _, pattern := range []string{"^upgrade/affinity$", "^slices/", "^subset/cloud-errors$", "^gateway/", "^members/", "^policy/"} {
		c := firstOf(t, pattern)
		first, other, again := historyOf(c, 1), historyOf(c, 2), historyOf(c, 1)
		if !bytes.Equal(first, again) {
			t.Errorf("%s has two histories for one seed", c.Name)
		}
		if bytes.Equal(first, other) {
			t.Errorf("%s has one history for two seeds", c.Name)
		}
	}
}

func TestSimulationSeesWhatTheProgramsDo(t *testing.T) {
	result, err := simulator(t, Options{Target: "native:v1"}).Run(t.Context(), firstOf(t, "^protocol/tcp-and-udp-on-one-port$"), quietly)
	if err != nil || result.Verdict != reports.Fail || result.Violations[0].Promise != "separation" {
		t.Errorf("programs that are blind to protocols got %+v, %v", result, err)
	}
}

func TestSimulationSendsEnoughToFillATable(t *testing.T) {
	result, err := simulator(t, Options{}).Run(t.Context(), firstOf(t, "^capacity/flows-full$"), quietly)
	if err != nil || result.Verdict != reports.Pass {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestTheCanariesOfANewNodeExplainAWriteOfThePolicyController(t *testing.T) {
	sc := scenarios.New("policy/node-joins", "A node joins under a policy that selects every pod as a peer.", func(s *scenarios.Script) {
		cloud := s.Cloud(300 * time.Millisecond)
		cloud.Zone("east", 1)
		pods, app := s.Pods("pods", 1), s.Service("app", scenarios.TCP(80))
		s.NetworkPolicy("all", "role notin (b)", scenarios.AllowIngress(scenarios.PeersIn("", "!role")))
		s.Hold(pods.Pod(0), app, scenarios.Count(1))
		cloud.Join("east", 1)
	})
	result, err := simulator(t, Options{}).Run(t.Context(), Case{Name: sc.Name(), Scenario: sc}, quietly)
	if err != nil || result.Verdict != reports.Pass {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestEveryGapOfAChangeAndAnUpgrade(t *testing.T) {
	sc := scenarios.New("upgrade/gaps", "A change and an upgrade.", func(s *scenarios.Script) {
		a, pods := s.Node("a"), s.Pods("web", 2)
		s.Hold(s.Client(a), s.Service("web", scenarios.UDP(53).To(pods)))
		pods.Grow(1)
		s.Upgrade(a)
	})
	result, err := simulator(t, Options{EveryGap: true}).Run(t.Context(), Case{Name: sc.Name(), Scenario: sc}, quietly)
	if err != nil || result.Verdict != reports.Pass || !regexp.MustCompile(`each of \d\d+ interruptions`).MatchString(strings.Join(result.Notes, "")) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestEveryGapInterruptsTheSubsetController(t *testing.T) {
	e := simulator(t, Options{})
	c := firstOf(t, "^subset/node-drains$")
	plain, _ := c.Scenario.Timeline()
	job, err := e.job(e.plan, plain, 1)
	if err != nil {
		t.Fatal(err)
	}
	gaps, err := e.tier.(interrupter).Gaps(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	step := len(gaps) - 1
	for step > 0 && !slices.Contains(gaps[step], timeline.Interrupt{Node: timeline.CloudHost, Write: 2}) {
		step--
	}
	for want, fail := range map[string]bool{"killed before write 2": false, "write 2 fails": true} {
		changed := *plain
		changed.Steps = slices.Clone(plain.Steps)
		changed.Steps[step] = plain.Steps[step].Interrupted(timeline.Interrupt{Node: timeline.CloudHost, Write: 2, Fail: fail})
		a := e.try(t.Context(), e.plan, Case{Scenario: scenarios.FromTimeline(&changed)}, 1, reports.Result{}, quietly)
		if log := string(a.evidence["target-"+timeline.CloudHost+".log"]); a.result.Verdict != reports.Pass || !strings.Contains(log, want) {
			t.Errorf("wanted a pass and %q, got %+v and\n%s", want, a.result, log)
		}
	}
}

func TestAnInterruptionComesAtItsWrite(t *testing.T) {
	e := simulator(t, Options{})
	for want, interrupt := range map[string]func(*scenarios.Script, *scenarios.Node, int, func()) *scenarios.Step{
		"killed before write 3": (*scenarios.Script).Interrupt, "made this write fail": (*scenarios.Script).FailWrite,
	} {
		sc := scenarios.New("restart/interrupted", "A change goes wrong.", func(s *scenarios.Script) {
			a, pods := s.Node("a"), s.Pods("web", 2)
			s.Hold(s.Client(a), s.Service("web", scenarios.TCP(80).To(pods)))
			interrupt(s, a, 3, func() { pods.Replace() })
		})
		a := e.try(t.Context(), e.plan, Case{Scenario: sc}, 1, reports.Result{}, quietly)
		if log := string(a.evidence["target-a.log"]); a.result.Verdict != reports.Pass || !strings.Contains(log, want) {
			t.Errorf("wanted a pass and %q, got %+v and\n%s", want, a.result, log)
		}
	}
}

func TestSimulationSaysWhatItCannotRun(t *testing.T) {
	result, err := simulator(t, Options{}).Run(t.Context(), firstOf(t, "^packet/malformed"), quietly)
	if err != nil || result.Verdict != reports.Unsupported || !strings.Contains(result.Reason, "IP stack") {
		t.Errorf("got %+v, %v", result, err)
	}
}

// BenchmarkSimulation plays and judges one upgrade scenario under a new seed each time.
func BenchmarkSimulation(b *testing.B) {
	e, c := simulator(b, Options{}), firstOf(b, "^upgrade/cluster-ip$")
	for c.Seed = 1; b.Loop(); c.Seed++ {
		if result, err := e.Run(b.Context(), c, quietly); err != nil || result.Verdict != reports.Pass {
			b.Fatal(result, err)
		}
	}
}

func TestAClientThatPolicyShutsInIsOwedNoAnswerByAGateway(t *testing.T) {
	sc := scenarios.New("gateway/shut-in", "A client may send nothing, and the Gateway has no route.", func(s *scenarios.Script) {
		client := s.Pod("client", s.Node("a"), scenarios.WithLabels("app=client"))
		policy := s.NetworkPolicy("shut", "app=client", scenarios.DenyEgress())
		s.Hold(client, s.Gateway("edge", scenarios.HTTPListener(8080)), scenarios.Only(timeline.New))
		policy.Delete()
	})
	result, err := simulator(t, Options{}).Run(t.Context(), Case{Name: sc.Name(), Scenario: sc}, quietly)
	if err != nil || result.Verdict != reports.Pass {
		t.Errorf("got %+v, %v", result, err)
	}
}
