package simulated

import (
	"fmt"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
)

const (
	// perClient fits a client's source ports.
	perClient = wire.PortCount
	// In each gap between two writes, one flow in so many sends, and in the next gap the next.
	gapShare = 64
	// Each of the crowd sends once in a round. Between rounds it rests, and sends only in gaps.
	round, respite = 500 * time.Millisecond, 1000 * time.Hour
)

// crowd is more held flows than the runner could follow one by one. Each sends before every step, and at the end.
type crowd struct {
	*run
	size  int
	flows []runner.Traffic
}

func (c *crowd) gather(clients []string) error {
	for i := range c.size {
		to := timeline.Destination{Via: timeline.ClusterIP, Service: "app", Family: timeline.IPv4, Protocol: timeline.TCP, Port: 80}
		if i%2 == 1 {
			to.Protocol = timeline.UDP
		}
		f, err := c.world.Open(timeline.Flow{From: clients[i/perClient], Mode: timeline.Held, To: to})
		if err != nil {
			return err
		}
		c.flows = append(c.flows, f)
	}
	agent, asked := c.components[0], 0
	agent.onGap = func() {
		c.probes.SendNow(func(f *history.Flow) bool {
			if f.Name != "" { // it is the scenario's own
				return !f.Canary
			}
			asked++
			return asked%c.size%gapShare == agent.writes%gapShare
		})
	}
	return nil
}

func (c *crowd) send() {
	for _, f := range c.flows {
		f.Pace(round)
	}
	c.Sleep(round)
	for _, f := range c.flows {
		f.Pace(respite)
	}
	c.Sleep(2 * frames.Timeout)
}

// broken counts the flows with a probe that got no answer, needed a new socket, or went another way than the first.
func (c *crowd) broken(rounds int) (count int) {
	for _, f := range c.flows {
		var probes []history.Probe
		f.View(func(record *history.Flow) { probes = record.Probes })
		whole := len(probes) >= rounds
		for i, p := range probes {
			whole = whole && p.Outcome == history.Answered && !p.Corrupt && p.Fresh == (i == 0) && len(p.Arrivals) == 1 &&
				p.Arrivals[0].Backend == probes[0].Arrivals[0].Backend && p.Arrivals[0].Source == probes[0].Arrivals[0].Source
		}
		if !whole {
			count++
		}
	}
	return count
}

// holdCrowd takes so many flows, half TCP and half UDP, through the steps on one node, and counts those that break.
func holdCrowd(t testing.TB, size int, steps func(*scenarios.Script, *scenarios.Pods)) int {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var clients []string
	line, err := scenarios.New("upgrade/crowd", "Many held flows survive.", func(s *scenarios.Script) {
		a := s.Node("a")
		pods := s.Pods("app", 4)
		app := s.Service("app", scenarios.TCP(80).To(pods), scenarios.UDP(80).To(pods))
		for range size/perClient + 1 {
			clients = append(clients, s.Client(a).Name())
		}
		s.Hold(s.Client(a), app)
		steps(s, pods)
	}).Timeline()
	check(err)
	room := fmt.Sprint(",max-flows=", size+1<<14)
	plan, err := targets.NewPlan(targets.Choice{From: "native:v2" + room, To: "native:v3" + room})
	check(err)
	job, err := plan.Job(line, 1)
	check(err)
	var tier Tier
	s, err := newSubstrate(t.Context(), job, &tier.pool, false)
	check(err)
	c := &crowd{run: &run{substrate: s}, size: size}
	check(c.play(func(step int, _ string) {
		if step == 2 { // the first has started the scenario's own traffic
			check(c.gather(clients))
		}
		c.send()
	}))
	c.send()
	if j := checks.Judge(c.history); len(j.Violations)+len(j.Doubts) > 0 {
		t.Errorf("the scenario's own flows: %+v %q", j.Violations, j.Doubts)
	}
	broken := c.broken(len(line.Steps))
	check(c.close())
	check(tier.Close())
	return broken
}

func upgradeAndRollBack(s *scenarios.Script, _ *scenarios.Pods) {
	s.Upgrade()
	s.Downgrade()
}

func TestACrowdSurvivesAnUpgradeButNotTheLossOfItsBackends(t *testing.T) {
	const size = 1000
	if broken := holdCrowd(t, size, upgradeAndRollBack); broken > 0 {
		t.Errorf("an upgrade broke %d flows", broken)
	}
	// Connections stay on a backend that has left, and datagrams move.
	if broken := holdCrowd(t, size, func(_ *scenarios.Script, pods *scenarios.Pods) { pods.Replace() }); broken < size/2 {
		t.Errorf("new backends broke only %d flows", broken)
	}
}

// BenchmarkHeldFlows takes a million flows through an upgrade and its rollback.
func BenchmarkHeldFlows(b *testing.B) {
	const size = 1_000_000
	for b.Loop() {
		broken := holdCrowd(b, size, upgradeAndRollBack)
		if broken > 0 {
			b.Errorf("%d flows broke", broken)
		}
		b.ReportMetric(float64(size-broken), "flows-kept")
	}
}
