// Package engine runs scenarios against a target and makes the report. The
// command and the Ginkgo suite are both thin layers over it.
//
// It is part of the testbed's machinery and is not a promised API.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/internal/version"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
)

// Options say what to test, and how.
type Options struct {
	// Target, or From and To, are as on the command line.
	Target, From, To string
	// With fills the roles that the target leaves empty.
	With      string
	Tier, API string
	// Image is the node image of the tier kind. Without one, it assembles its own.
	Image  string
	Repeat int
	Seed   uint64
	// EveryGap, on the tier sim, also runs each scenario once for each write of the target that could go wrong.
	EveryGap bool
	// Tolerate is the longest gap in traffic that fails nothing. Patience is how long a gap is watched for its end at least.
	Tolerate, Patience time.Duration
	// Out is the report's folder. If it is empty, nothing is saved.
	Out string
	// Baseline has the failures that are known. It may be nil. BaselinePath is where it was read from.
	Baseline     *reports.Report
	BaselinePath string
	// Resume keeps the results that the folder's report has of the same run. FailFast starts no scenario after a regression.
	Resume, FailFast bool
	// Joins means that another process of the same run has opened the folder.
	Joins bool
	// Parallel is how many scenarios run at once. Zero picks a number that suits the machine.
	Parallel int
}

// Case is one entry of a report.
type Case struct {
	Name string
	// Scenario is nil if Untestable says why there is none.
	Scenario   *scenarios.Scenario
	Untestable string
	Notes      []string
	// Seed, unless it is zero, replaces that of the options.
	Seed uint64
	// Keep, if set, says of a result whether its files are saved.
	Keep func(reports.Result) bool
	// BlameOnly runs it on the old build alone only if it breaks a rule, and so finds no fix.
	BlameOnly bool
	// Lighter, if set, runs on the old build alone in place of Scenario. It has the same steps.
	Lighter *scenarios.Scenario
}

// Cases wraps scenarios, and returns the first mistake in any of them.
func Cases(list []*scenarios.Scenario) ([]Case, error) {
	var cases []Case
	seen := map[string]bool{}
	for _, sc := range list {
		if _, err := sc.Timeline(); err != nil {
			return nil, err
		}
		if seen[sc.Name()] {
			return nil, fmt.Errorf("two scenarios are named %s", sc.Name())
		}
		seen[sc.Name()], cases = true, append(cases, Case{Name: sc.Name(), Scenario: sc})
	}
	return cases, nil
}

// Engine runs cases against one target.
type Engine struct {
	options Options
	plan    *targets.Plan
	target  reports.Target
	started time.Time
	tier    runner.Tier
	// folder is nil if nothing is saved. Once the run has begun, chosen has what it is to run.
	folder *reports.Folder
	chosen *Chosen
	// diskFull is set once a result could not be kept for that reason.
	diskFull atomic.Bool
	starts   starts
}

// New reads the target, and checks that this machine can test it and keep the report. The caller closes the engine.
func New(ctx context.Context, options Options) (*Engine, error) {
	if err := options.checkTier(); err != nil {
		return nil, err
	}
	if options.Repeat < 0 || options.Parallel < 0 || options.Tolerate < 0 {
		return nil, errors.New("the numbers of repeats and of parallel scenarios, and the time to tolerate, cannot be negative")
	}
	plan, err := options.plan()
	if err != nil {
		return nil, err
	}
	// A target file may say only how it is installed on kind.
	if err := plan.CheckCommands(); err != nil && options.tier() != "kind" {
		return nil, err
	}
	e := &Engine{options: options, plan: plan, target: plan.Describe(), started: time.Now()}
	if e.tier, err = tiers[options.tier()](ctx, options, plan); err != nil {
		return nil, err
	}
	if options.Out != "" {
		if err := e.openFolder(); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

func (o Options) plan() (*targets.Plan, error) {
	return targets.NewPlan(targets.Choice{Target: o.Target, From: o.From, To: o.To, With: o.With})
}

// Between returns an engine that swaps two other builds, and adds its results to this one's report. Only this one is closed.
func (e *Engine) Between(from, to string) (*Engine, error) {
	options := e.options
	options.From, options.To = from, to
	plan, err := options.plan()
	if err != nil {
		return nil, err
	}
	plan.Label = e.plan.Label
	return &Engine{options: options, plan: plan, target: e.target, started: e.started, tier: e.tier, folder: e.folder, chosen: e.chosen}, nil
}

// Close gives up the folder, and removes what the tier keeps between scenarios, such as a cluster.
func (e *Engine) Close() error {
	if e.folder != nil {
		e.folder.Close()
	}
	return e.tier.Close()
}

// Workers is how many scenarios the engine should be given at once.
func (e *Engine) Workers() int { return cmp.Or(e.options.Parallel, e.tier.Parallelism()) }

// Target names what is tested.
func (e *Engine) Target() string { return e.plan.Label }

// Progress is told what happens. Its methods are called from several goroutines.
type Progress interface {
	Step(scenario string, index int, text string)
	Done(reports.Result)
}

// RunAll runs the cases in parallel. If ctx ends, or the run is to stop early, it returns the results that it has.
func (e *Engine) RunAll(ctx context.Context, cases []Case, progress Progress) []reports.Result {
	return e.RunFew(ctx, cases, progress, e.Workers())
}

// RunFew is RunAll with no more than so many cases at once.
func (e *Engine) RunFew(ctx context.Context, cases []Case, progress Progress, most int) []reports.Result {
	var results []reports.Result
	var mu sync.Mutex
	var workers sync.WaitGroup
	var failed atomic.Bool
	queue := make(chan Case, len(cases))
	for _, c := range longFirst(cases) {
		queue <- c
	}
	close(queue)
	for range min(most, e.Workers()) {
		workers.Go(func() {
			for c := range queue {
				if failed.Load() || e.diskFull.Load() {
					return
				}
				result, err := e.Run(ctx, c, func(index int, text string) { progress.Step(c.Name, index, text) })
				if err != nil {
					return
				}
				progress.Done(result)
				failed.CompareAndSwap(false, e.options.FailFast && e.options.Baseline.Compare(result).Regression())
				mu.Lock()
				results = append(results, result)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return results
}

// Report puts results together. It is partial if one of the selected cases has none.
func (e *Engine) Report(chosen Chosen, results []reports.Result) *reports.Report {
	run := &reports.Run{
		Throughline: version.String(), Kernel: netns.Kernel(), Seed: e.options.Seed,
		Started: e.started.UTC().Truncate(time.Second), Seconds: seconds(time.Since(e.started)),
		Focus: chosen.Focus, Label: chosen.Label, Shard: chosen.Shard, Deal: chosen.Deal, Only: chosen.Only,
		TolerateSeconds: e.options.Tolerate.Seconds(),
	}
	if e.options.API == realAPI {
		run.API = realAPI
	}
	finished := map[string]bool{}
	for i := range results {
		finished[results[i].Scenario] = true
	}
	for _, c := range chosen.Cases {
		if !finished[c.Name] {
			run.Partial, run.Unfinished = true, append(run.Unfinished, c.Name)
		}
	}
	return &reports.Report{
		Schema: reports.Schema, Run: run, Targets: []reports.Target{e.target},
		Results: slices.Clone(results), Deselected: chosen.Deselected, LostFeatures: e.plan.Lost(),
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
