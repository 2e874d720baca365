package netns

import (
	"errors"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// substrate is the tier's world.Substrate.
type substrate struct {
	live.Clock
	job     *runner.Job
	box     *sandbox.Box
	network *live.Network
	api     api
	// named has the texts in which the components may name files.
	named []string

	nodes []*node
	// taps are by node.
	taps map[string]*network.Tap
	// cloud and balancers are nil without a cloud.
	cloud     *provider.Provider
	balancers *live.Balancers

	processes []*process
	starved   time.Duration
}

func newSubstrate(box *sandbox.Box, job *runner.Job) (s *substrate, err error) {
	s = &substrate{Clock: live.NewClock(), job: job, box: box, named: textsOf(job), taps: map[string]*network.Tap{}}
	s.network, err = live.NewNetwork(job, s.Clock)
	return s, err
}

// hostOn makes a host whose sockets are opened on the given thread, and so in that thread's cgroup.
func (s *substrate) hostOn(ns *network.Host, thread *sandbox.Thread) *live.Host {
	return s.network.Host(ns, func(f func() error) error {
		return thread.Do(func() error {
			if err := ns.Enter(); err != nil {
				return err
			}
			return f()
		})
	})
}

func (s *substrate) AddBalancers(cloud *provider.Provider, count int) (_ world.Balancers, err error) {
	nodes := map[string]*network.Host{}
	for _, n := range s.nodes {
		nodes[n.name] = n.Namespace
	}
	s.cloud = cloud
	s.balancers, err = s.network.NewBalancers(cloud, count, s.job.Seed, nodes)
	return s.balancers, err
}

func (s *substrate) AddOutside(_ string, via world.Node) (_ world.Host, err error) {
	var ns *network.Host
	if n, routed := via.(*node); routed {
		ns, err = s.network.AddOutside(n.Namespace)
	} else {
		ns, err = s.balancers.AddClient(s.network)
	}
	if err != nil {
		return nil, err
	}
	// Its thread is in no node's cgroup, where a socket hook would hide the way in.
	thread, err := sandbox.NewThread(ns.Enter)
	if err != nil {
		return nil, err
	}
	return s.hostOn(ns, thread), nil
}

// Boot gives a target that balances sockets a network which routes external IPs. Such a target leaves them
// alone, lest a Service capture the traffic for any address. Every other must translate them on the client's node.
func (s *substrate) Boot() (err error) {
	if !slices.Contains(s.job.Features, timeline.FeatureSocketBalancing) || len(s.nodes) < 2 {
		return nil
	}
	for i, n := range s.nodes {
		err = errors.Join(err, n.Namespace.RouteExternalIPs(s.nodes[(i+1)%len(s.nodes)].Namespace))
	}
	return err
}

func (s *substrate) Poll() error {
	if s.balancers == nil {
		return s.network.Probes.Engine.Err()
	}
	return errors.Join(s.balancers.Err(), s.network.Probes.Engine.Err())
}

// Starved adds up, between calls, the longest wait of any process.
func (s *substrate) Starved() time.Duration {
	var longest time.Duration
	for _, p := range s.processes {
		longest = max(longest, p.newlyStarved())
	}
	s.starved += longest
	return s.starved
}

func (s *substrate) Evidence(around []history.Time) runner.Files {
	files := runner.Files{}
	live.AddCapture(files, s.taps, s.Began(), around)
	return files
}
