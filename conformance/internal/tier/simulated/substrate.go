package simulated

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// lookEvery spaces the looks at compact maps. A run that has outgrown its maps would otherwise go on to every deadline, for nothing.
const lookEvery = 250 * time.Millisecond

var errOutgrown = errors.New("a compact map is full")

// substrate is the tier's world.Substrate. Only one thing in it runs at a time.
type substrate struct {
	*environment
	ctx context.Context
	job *runner.Job

	pool  *pool
	model model
	// lookAtMaps is when to see next whether a compact map has been full.
	lookAtMaps time.Duration

	network *wire.Network
	probes  *traffic.Engine
	// families is 1 for IPv4 alone, or 2 with IPv6.
	families  int
	outsiders int
	// entries has, for each host that sends, the node by which its packets enter the cluster.
	entries map[string]string

	api   *api
	nodes []*node
	// cloud is nil for a timeline without one.
	cloud *cloud
	// components has the agents and the controllers.
	components []*component
}

func newSubstrate(ctx context.Context, job *runner.Job, pool *pool, compact bool) (*substrate, error) {
	// Machines are made for the first build, as pinned maps keep their size.
	settings, err := settingsOf(job.Builds[job.First].Proxy())
	s := &substrate{
		environment: &environment{clock: &sim.Clock{}, random: rand.New(rand.NewPCG(job.Seed, 0))}, ctx: ctx, job: job, pool: pool, families: 1, entries: map[string]string{},
		model: model{sizes: settings.Sizes(), compact: compact, policy: job.Timeline.Runs(timeline.PolicyController)},
	}
	if slices.Contains(job.Timeline.Needs(), timeline.FeatureIPv6) {
		s.families = 2
	}
	s.network, s.probes = wire.New(s.clock, job.Seed), frames.NewEngine(s.clock, job.Seed)
	return s, err
}

func (s *substrate) Connect(recorder *world.Recorder) (_ world.Cluster, err error) {
	s.api = &api{environment: s.environment, recorder: recorder, objects: map[string]map[string]*version{}}
	s.api.Server, err = kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:s.families], Now: s.clock.Time, OnChange: s.api.changed})
	return world.Bare(s.api), err
}

func (*substrate) Boot() error                          { return nil }
func (*substrate) Evidence([]history.Time) runner.Files { return nil }

func (s *substrate) Poll() error {
	if s.cloud != nil {
		s.cloud.follow()
	}
	if now := s.clock.Now(); s.model.compact && now >= s.lookAtMaps {
		s.lookAtMaps = now + lookEvery
		outgrown, err := s.outgrown()
		s.fail(err)
		if outgrown {
			s.fail(errOutgrown)
		}
	}
	return cmp.Or(s.failure, s.probes.Err(), s.ctx.Err())
}

// addComponent gives a host its agent or controller. Affects reports whether a flow could notice the component's writes.
func (s *substrate) addComponent(host string, log *sandbox.Log, client *client, program program, affects func(*history.Flow) bool) *component {
	c := &component{environment: s.environment, host: host, log: log, client: client, program: program}
	c.onGap = func() { s.probes.SendNow(func(f *history.Flow) bool { return !f.Canary && affects(f) }) }
	s.components = append(s.components, c)
	return c
}

// endStep returns the interruptions that the step had room for.
func (s *substrate) endStep() (gaps []timeline.Interrupt) {
	for _, c := range s.components {
		gaps = append(gaps, c.gaps()...)
	}
	return gaps
}

// outgrown reports whether a map was too small only because it was compact.
func (s *substrate) outgrown() (bool, error) {
	for _, n := range s.nodes {
		if outgrown, err := n.outgrown(s.model); outgrown || err != nil {
			return outgrown, err
		}
	}
	return false, nil
}

func (s *substrate) close() (err error) {
	for _, c := range s.components {
		c.end(nil)
	}
	for _, n := range s.nodes {
		err = errors.Join(err, s.pool.putMachine(n.machine, s.model))
	}
	if s.cloud != nil {
		for _, in := range s.cloud.instances {
			err = errors.Join(err, s.pool.putBalancer(in.Balancer))
		}
	}
	return err
}
