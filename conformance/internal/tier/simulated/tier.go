// Package simulated is the tier sim. Time is virtual and every choice is seeded, so one job has one history. The agent
// and the controllers are the real ones, in the loop that drives them live, and each packet passes through the real BPF programs.
package simulated

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Name is the tier's name in reports.
const Name = "sim"

// Tier implements runner.Tier. It loads programs once, and clears their maps between jobs.
type Tier struct{ pool pool }

const noNetfilter = "a firewall is the work of a kernel's netfilter, which the tier sim does not have"

var limits = world.Limits{Lacks: map[world.Ability]string{
	world.PathMTU:          "path MTU discovery is the work of a kernel's IP stack, which the tier sim does not have",
	world.MalformedPackets: "malformed packets are left to a kernel's IP stack, which the tier sim does not have",
	world.RealSockets:      "TLS, bulk transfers and forged segments need a kernel's sockets, which the tier sim does not have",
	world.NodeInsides:      "only the tier netns reaches into a node to count or disturb what it holds",
	world.Netfilter:        noNetfilter,
}}

// Open checks that the components can run in simulation, and that this process may load their programs.
func Open(components ...runner.Component) (*Tier, error) {
	t := &Tier{}
	for _, c := range components {
		if c.Native && !c.PerNode {
			continue
		}
		settings, err := settingsOf(c)
		if err == nil {
			err = t.pool.try(model{sizes: settings.Sizes(), compact: true})
		}
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	return t, nil
}

func settingsOf(c runner.Component) (datapath.Settings, error) {
	if !c.Native {
		return datapath.Settings{}, fmt.Errorf("the tier sim runs only the native target, and %s is a program of its own: use the tier netns", c.Build)
	}
	return datapath.ParseSettings(c.Command[1:])
}

// Unsupported implements runner.Tier.
func (*Tier) Unsupported(job *runner.Job) string { return limits.Unsupported(&job.Timeline) }

// Parallelism implements runner.Tier. A world never waits.
func (*Tier) Parallelism() int { return runtime.GOMAXPROCS(0) }

// Close implements runner.Tier.
func (t *Tier) Close() error { return t.pool.close() }

// Run implements runner.Tier.
func (t *Tier) Run(ctx context.Context, job *runner.Job, observer runner.Observer) (files runner.Files, err error) {
	err = t.play(ctx, job, observer.Step, func(r *run) { files = r.world.Evidence(observer.Judge(r.history)) })
	return files, err
}

// Gaps plays the job, and returns every interruption that it has room for, by the index of the timeline's step.
func (t *Tier) Gaps(ctx context.Context, job *runner.Job) (gaps [][]timeline.Interrupt, err error) {
	err = t.play(ctx, job, func(int, string) {}, func(r *run) { gaps = r.gaps })
	return gaps, err
}

// play runs the job on small maps, which are quick to walk and to clear, and again on full ones if it outgrew those.
func (t *Tier) play(ctx context.Context, job *runner.Job, begin func(int, string), use func(*run)) error {
	for _, compact := range []bool{true, false} {
		s, err := newSubstrate(ctx, job, &t.pool, compact)
		if err != nil {
			return err
		}
		r := &run{substrate: s}
		err = r.play(begin)
		outgrown, failed := s.outgrown()
		err = errors.Join(err, failed, ctx.Err())
		if err == nil && !outgrown {
			use(r)
		}
		err = errors.Join(err, s.close())
		if err != nil || !outgrown {
			return err
		}
	}
	return nil
}

// run is one play of a job.
type run struct {
	*substrate
	world   *world.World
	history *history.History
	// gaps has the interruptions that each of the timeline's steps had room for.
	gaps [][]timeline.Interrupt
}

func (r *run) play(begin func(int, string)) (err error) {
	r.job.Sparse = true
	if r.world, err = world.New(r.job, r.substrate, nil); err != nil {
		return err
	}
	r.history = r.world.Play(func(step int, text string) {
		if gaps := r.endStep(); step > 1 {
			r.gaps = append(r.gaps, gaps)
		}
		begin(step, text)
	})
	r.gaps = append(r.gaps, r.endStep())
	return nil
}
