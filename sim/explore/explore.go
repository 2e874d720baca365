// Package explore runs random timelines against a target, and shrinks those that fail.
//
// It is part of the testbed's machinery and is not a promised API.
package explore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/generate"
)

// Options say what to explore.
type Options struct {
	Seeds Seeds
	// Shard is "I/N", or empty for all seeds.
	Shard string
	// Out is the engine's folder. If it is empty, nothing is saved.
	Out string
	// Baseline has the failures that are known. It may be nil.
	Baseline *reports.Report
	// ShrinkRuns bounds the runs that are spent on shrinking one failure. Zero shrinks nothing.
	ShrinkRuns int
	// StopAfter starts no further seed once that many have failed in a way that is not known. Zero runs all.
	StopAfter int
	// Progress is told what happens, by one goroutine at a time. It may be nil.
	Progress Progress
}

// Progress follows an exploration.
type Progress interface {
	// Ran follows each seed. known is the baseline's scenario that its failure is like, if any.
	Ran(result reports.Result, known string, done, total int)
	// Shrinking comes before a failure is shrunk, and whenever a smaller timeline has it.
	Shrinking(scenario string, steps int)
}

// Engine runs timelines. It is an *engine.Engine.
type Engine interface {
	Run(context.Context, engine.Case, func(int, string)) (reports.Result, error)
	Unsupported(*timeline.Timeline) string
	Workers() int
	Tier() string
	Features() []timeline.Feature
	Report(engine.Chosen, []reports.Result) *reports.Report
}

// Outcome is what an exploration found.
type Outcome struct {
	// Report has a result for each seed, and one for each shrunk timeline.
	Report *reports.Report
	// Baseline is that of the options, with the seeds whose failures are like its own.
	Baseline *reports.Report
	Findings []Finding
}

type explorer struct {
	Options
	engine Engine
	target generate.Target
	known  knowledge

	mu      sync.Mutex
	results map[uint64]reports.Result
	// novel counts the seeds that failed in a way that is not known.
	novel int
}

// Run explores. If ctx ends first, the outcome has what was found until then.
func Run(ctx context.Context, e Engine, options Options) (*Outcome, error) {
	seeds, chosen, err := options.Seeds.shard(options.Shard)
	if err != nil {
		return nil, err
	}
	x := &explorer{Options: options, engine: e, known: newKnowledge(options.Baseline), results: map[uint64]reports.Result{}}
	x.target = generate.Target{Features: e.Features(), Unsupported: e.Unsupported, Brief: e.Tier() == "sim"}
	x.runSeeds(ctx, seeds)
	if ctx.Err() == nil {
		chosen.Cases = nil // those that StopAfter left are not missing
	}
	outcome := &Outcome{Findings: x.findings()}
	var results []reports.Result
	var errs []error
	for i := range outcome.Findings {
		if f := &outcome.Findings[i]; options.ShrinkRuns > 0 && ctx.Err() == nil {
			errs = append(errs, x.shrink(ctx, f))
			if f.Shrunk != nil {
				results = append(results, *f.Shrunk)
			}
		}
	}
	for _, seed := range slices.Sorted(maps.Keys(x.results)) {
		results = append(results, x.results[seed])
	}
	outcome.Report, outcome.Baseline = e.Report(chosen, results), x.known.extended(results)
	return outcome, errors.Join(errs...)
}

func (x *explorer) runSeeds(ctx context.Context, seeds []uint64) {
	queue := make(chan uint64, len(seeds))
	for _, seed := range seeds {
		queue <- seed
	}
	close(queue)
	var workers sync.WaitGroup
	for range x.engine.Workers() {
		workers.Go(func() {
			for seed := range queue {
				result, err := x.runSeed(ctx, seed)
				if err != nil || !x.record(seed, result, len(seeds)) {
					return
				}
			}
		})
	}
	workers.Wait()
}

// runSeed fails only if ctx ends.
func (x *explorer) runSeed(ctx context.Context, seed uint64) (reports.Result, error) {
	c := engine.Case{Name: nameOf(seed), Seed: seed, Keep: func(r reports.Result) bool { return r.Verdict != reports.Pass }}
	p, err := x.target.Generate(seed)
	if err == nil {
		var t *timeline.Timeline
		if t, err = p.Timeline(c.Name, fmt.Sprintf("The random timeline of seed %d keeps every promise.", seed)); err == nil {
			c.Scenario = scenarios.FromTimeline(t)
		}
	}
	if err != nil {
		c.Untestable = err.Error()
	}
	return x.engine.Run(ctx, c, func(int, string) {})
}

// record keeps a result, and reports whether to go on.
func (x *explorer) record(seed uint64, result reports.Result, total int) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.results[seed] = result
	like := x.known.like(result)
	if result.Verdict == reports.Fail && like == "" {
		x.novel++
	}
	if x.Progress != nil {
		x.Progress.Ran(result, like, len(x.results), total)
	}
	return x.StopAfter == 0 || x.novel < x.StopAfter
}
