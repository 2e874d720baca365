package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/cloud"
)

const (
	day = 24 * time.Hour
	// A wave drains some nodes, which go a while later. By its end every balancer must be at rest.
	wave, drainTime = 5 * time.Minute, 2 * time.Minute
	// The controller is killed in the middle of a wave's operations.
	restartEvery, restartAt = 4 * time.Hour, 3 * time.Second
	// The cloud misbehaves for an hour a day. Deadlines pause until the longest retry after that is over.
	troubleFrom, troubleTo, troubleOver = 6 * time.Hour, 7 * time.Hour, 7*time.Hour + 15*time.Minute

	minNodes, maxNodes, maxServices, maxFlows = 60, 100_000, 10_000, 100_000
)

// Options describe a run.
type Options struct {
	Nodes, Services int
	// Duration is virtual, and rounded up to whole waves.
	Duration time.Duration
	Strategy subset.Strategy
	Seed     uint64
	// Flows is how many connections are held through the real balancer program. With none, the run needs no privilege.
	Flows int
}

func (o Options) check() error {
	switch {
	case o.Nodes < minNodes || o.Nodes > maxNodes:
		return fmt.Errorf("%d nodes are not between %d and %d", o.Nodes, minNodes, maxNodes)
	case o.Services < 1 || o.Services > maxServices:
		return fmt.Errorf("%d Services are not between 1 and %d", o.Services, maxServices)
	case o.Flows < 0 || o.Flows > maxFlows:
		return fmt.Errorf("%d flows are not between 0 and %d", o.Flows, maxFlows)
	case o.Duration <= 0 || o.Duration > 30*day:
		return fmt.Errorf("a duration of %s is not above zero and at most 720h", o.Duration)
	}
	return nil
}

// Result is what a run did. One seed gives one result.
type Result struct {
	Duration time.Duration
	// Joined, Drained and Failed count nodes after the first.
	Joined, Drained, Failed int
	Restarts                int
	// Operations counts writes to the cloud. Attached and Detached count members, and Rebalanced those detached to even out load.
	Operations, Attached, Detached, Rebalanced int
	// Packets went through the balancer. Ended counts the connections that outlasted their node's drain.
	Packets, Ended int
	// Violations has the first of each promise that was broken.
	Violations []Violation
}

// Violation is a broken promise.
type Violation struct {
	Promise timeline.Promise
	At      time.Duration
	Message string
	// Count is how often the promise was broken.
	Count int
}

type run struct {
	Options
	Result  Result
	ctx     context.Context
	clock   *sim.Clock
	random  *rand.Rand
	cloud   *cloud.Cloud
	cluster *cluster
	judge   *judge
	// worker is the present controller, which runs in the process.
	worker  *neg.Worker
	process *sim.Process
}

// Run plays the churn. If ctx ends first, it fails.
func Run(ctx context.Context, o Options) (_ Result, err error) {
	if err := o.check(); err != nil {
		return Result{}, err
	}
	r := &run{Options: o, ctx: ctx, clock: &sim.Clock{}, random: rand.New(rand.NewPCG(o.Seed, 0))}
	r.cluster = newCluster(r)
	r.judge = newJudge(r)
	r.cloud = cloud.New(cloud.Options{Seed: o.Seed, Now: r.clock.Now, Observe: r.judge.observe})
	sample, err := newSample(r)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, sample.close()) }()
	r.startController()
	defer func() { r.process.Kill() }()
	r.every(time.Second/2, func() {
		sample.setClock()
		r.cloud.Advance(r.clock.Now())
	})
	for r.clock.Now() < o.Duration && err == nil {
		r.wave()
		err = errors.Join(ctx.Err(), sample.failure())
	}
	r.Result.Duration = r.clock.Now()
	return r.Result, err
}

func (r *run) every(pause time.Duration, do func()) {
	r.clock.After(pause, func() {
		do()
		r.every(pause, do)
	})
}

func (r *run) wave() {
	start := r.clock.Now()
	conditions := cloud.Conditions{Latency: 2 * time.Second, Jitter: 8 * time.Second}
	if start%day >= troubleFrom && start%day < troubleTo {
		conditions.Refuse, conditions.LoseReply, conditions.Fail = 0.02, 0.02, 0.05
	}
	r.cloud.Set(conditions)
	if start > 0 { // the first wave fills the balancers
		r.clock.After(drainTime, r.cluster.turnOver(start))
	}
	if start > 0 && start%restartEvery == 0 {
		r.Result.Restarts++
		r.clock.After(restartAt, r.startController)
	}
	r.clock.Advance(wave)
	if start%day < troubleFrom || start%day >= troubleOver {
		r.judge.rest()
	}
}

// startController replaces the controller with one that remembers nothing. It has the settings of production.
func (r *run) startController() {
	options := neg.Defaults()
	options.Strategy, options.ClusterID, options.Seed, options.NodeHealth.Port = r.Strategy, "fleet", r.random.Uint64(), 0
	if r.process != nil {
		r.process.Kill()
	}
	r.worker = neg.NewWorker(neg.New(r.cloud, options), neg.DefaultSchedule())
	controller := reconcile.Controller{Sync: r.worker.Sync}
	r.process = r.clock.Go(0, func(p *sim.Process) {
		// A failed sync queues its own retry, and the judge sees what stays undone.
		reconcile.NewLoop(controller, p).Run(r.ctx, slog.New(slog.DiscardHandler))
	})
	r.cluster.list(r.observe)
}

// observe stands in for the controller's watches.
func (r *run) observe(object any, deleted bool) {
	r.worker.Observe(object, deleted)
	r.process.Wake()
}

func (r *run) violate(promise timeline.Promise, format string, args ...any) {
	for i := range r.Result.Violations {
		if v := &r.Result.Violations[i]; v.Promise == promise {
			v.Count++
			return
		}
	}
	r.Result.Violations = append(r.Result.Violations, Violation{promise, r.clock.Now(), fmt.Sprintf(format, args...), 1})
}
