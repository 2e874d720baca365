// Package simulated is the tier sim. Time is virtual and every choice is seeded, so one job has one history. The agent
// and the controllers are the real ones, in the loop that drives them live, and each packet passes through the real BPF programs.
package simulated

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Name is the tier's name in reports.
const Name = "sim"

// Tier implements runner.Tier. It loads programs once, and clears their maps between jobs.
type Tier struct{ pool pool }

// Open checks that the builds can run in simulation, and that this process may load their programs.
func Open(builds ...runner.Build) (*Tier, error) {
	t := &Tier{}
	for _, build := range builds {
		settings, err := settingsOf(build)
		if err == nil {
			err = t.pool.try(model{sizes: settings.Sizes(), compact: true})
		}
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	return t, nil
}

func settingsOf(build runner.Build) (datapath.Settings, error) {
	if len(build.Command) == 0 || build.Command[0] != runner.AgentRole {
		return datapath.Settings{}, fmt.Errorf("the tier sim runs only the native target, and %s is a program of its own: use the tier netns", build.Name)
	}
	return datapath.ParseSettings(build.Command[1:])
}

// Unsupported implements runner.Tier.
func (*Tier) Unsupported(job *runner.Job) string {
	for a := range job.Timeline.Actions() {
		switch {
		case a.AddPod != nil && a.AddPod.MTU > 0:
			return "path MTU discovery is the work of a kernel's IP stack, which the tier sim does not have"
		case slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool { return f.Mode == timeline.Malformed }):
			return "malformed packets are left to a kernel's IP stack, which the tier sim does not have"
		}
	}
	return ""
}

// Parallelism implements runner.Tier. A world never waits.
func (*Tier) Parallelism() int { return runtime.GOMAXPROCS(0) }

// Close implements runner.Tier.
func (t *Tier) Close() error { return t.pool.close() }

// Run implements runner.Tier.
func (t *Tier) Run(ctx context.Context, job *runner.Job, observer runner.Observer) (files runner.Files, err error) {
	err = t.play(ctx, job, observer.Step, func(w *world) { files = w.evidence(observer.Judge(w.history)) })
	return files, err
}

// Gaps plays the job, and returns every interruption that it has room for, by the index of the timeline's step.
func (t *Tier) Gaps(ctx context.Context, job *runner.Job) (gaps [][]timeline.Interrupt, err error) {
	err = t.play(ctx, job, func(int, string) {}, func(w *world) { gaps = w.gaps })
	return gaps, err
}

// play runs the job on small maps, which are quick to walk and to clear, and again on full ones if it outgrew those.
func (t *Tier) play(ctx context.Context, job *runner.Job, begin func(int, string), use func(*world)) error {
	for _, compact := range []bool{true, false} {
		w := newWorld(ctx, job, &t.pool, compact)
		err := w.play(begin)
		outgrown, failed := w.outgrown()
		if err = errors.Join(err, failed, ctx.Err()); err == nil && !outgrown {
			use(w)
		}
		if err = errors.Join(err, w.close()); err != nil || !outgrown {
			return err
		}
	}
	return nil
}
