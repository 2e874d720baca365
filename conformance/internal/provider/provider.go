// Package provider is a world's cloud, on any tier: the simulated API, the
// balancers that it programs, and the record of both in the history.
package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/cloud"
)

const (
	// Each of the cloud's operations takes the latency, and a random part of the jitter.
	latency = 5 * time.Millisecond
	jitter  = 30 * time.Millisecond

	// HealthInterval is the pause between two checks of a member.
	HealthInterval = 100 * time.Millisecond
)

// Provider is the API that the controller is given. Its balancers change only within
// Record, and see time pass only then, so the runner never settles on a state that is half made.
type Provider struct {
	*cloud.Cloud
	job *runner.Job
	// machines has each node's Ethernet address.
	machines  map[string]balancer.MAC
	instances []*balancer.Balancer

	mu sync.Mutex
	// operations has each at the index one below its ID.
	operations []history.Operation
	// bodies has the last version of each balancer, which is nil while there is none.
	bodies map[string]json.RawMessage
	// described has the balancers that the present controller has looked at.
	described map[string]bool
}

// New returns a cloud without faults, and without an instance.
func New(job *runner.Job, now func() history.Time, machines map[string]balancer.MAC) *Provider {
	p := &Provider{job: job, machines: machines, bodies: map[string]json.RawMessage{}, described: map[string]bool{}}
	p.Cloud = cloud.New(cloud.Options{Seed: job.Seed, Now: now, Observe: p.noteOperation})
	p.Misbehave(timeline.CloudFaults{})
	return p
}

// Instances is how many balancers the timeline needs.
func Instances(t *timeline.Timeline) int {
	if slices.ContainsFunc(slices.Collect(t.Actions()), func(a timeline.Action) bool { return a.Failover }) {
		return 2
	}
	return 1
}

// AddInstance has the cloud program a balancer, whose clock is manual.
func (p *Provider) AddInstance(b *balancer.Balancer) error {
	p.instances = append(p.instances, b)
	return p.Connect(b, func(e cloudapi.Endpoint) (balancer.MAC, bool) {
		mac, exists := p.machines[e.Node]
		return mac, exists
	})
}

// Misbehave sets the faults of the API.
func (p *Provider) Misbehave(f timeline.CloudFaults) {
	p.Set(cloud.Conditions{
		Latency: latency, Jitter: jitter + time.Duration(f.Delay), Stalled: f.Stalled,
		Refuse: f.Refuse, LoseReply: f.LoseReply, Fail: f.Fail, MaxPending: f.MaxPending,
	})
}

// Tuning returns the controller's settings. Its delays are a cloud's, scaled down like the simulated one's.
func Tuning(job *runner.Job) (neg.Options, neg.Schedule, error) {
	o, spec := neg.Defaults(), job.Timeline.Cloud
	o.ClusterID, o.TCPDrain, o.NodeHealth = "throughline", time.Duration(spec.Drain), cloudapi.HealthCheck{Port: history.NodeHealthPort}
	o.Poll, o.RetryMin, o.RetryMax = 10*time.Millisecond, 10*time.Millisecond, 200*time.Millisecond
	var err error
	o.Strategy, err = subset.Named(job.Subset)
	return o, neg.Schedule{Resync: 2 * time.Second, RebalanceEvery: 100 * time.Millisecond, RebalanceBudget: spec.Rebalance}, err
}

// ControllerFlags are the Tuning, as the command takes it.
func ControllerFlags(job *runner.Job) ([]string, error) {
	o, s, err := Tuning(job)
	return []string{
		"--cluster-id=" + o.ClusterID, "--strategy=" + job.Subset, "--tcp-drain=" + o.TCPDrain.String(),
		fmt.Sprint("--node-health-port=", o.NodeHealth.Port), "--node-health-path=" + o.NodeHealth.Path,
		"--poll=" + o.Poll.String(), "--retry-min=" + o.RetryMin.String(), "--retry-max=" + o.RetryMax.String(),
		fmt.Sprint("--rebalance-budget=", s.RebalanceBudget), "--rebalance-every=" + s.RebalanceEvery.String(), "--resync=" + s.Resync.String(),
	}, err
}

// ControllerStarts forgets what the last controller has looked at.
func (p *Provider) ControllerStarts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.described)
}

// Describe implements cloudapi.API.
func (p *Provider) Describe(ctx context.Context, name string) (cloudapi.Balancer, error) {
	b, err := p.Cloud.Describe(ctx, name)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.described[name] = p.described[name] || err == nil
	return b, err
}

// ControllerAtWork reports whether the present controller has looked at every balancer.
func (p *Provider) ControllerAtWork() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, body := range p.bodies {
		if body != nil && !p.described[name] {
			return false
		}
	}
	return true
}

func (p *Provider) noteOperation(e cloud.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.Done {
		op := &p.operations[e.ID-1]
		op.End, op.Error = e.At, e.Error
		return
	}
	op := history.Operation{Balancer: e.Balancer, Verb: string(e.Verb), Zone: e.Group.Zone, Rebalance: e.Rebalance, Start: e.At, End: history.Never}
	for _, endpoint := range e.Endpoints {
		op.Nodes = append(op.Nodes, endpoint.Node)
	}
	p.operations = append(p.operations, op)
	if p.bodies[e.Balancer] == nil {
		p.bodies[e.Balancer] = nil
	}
}

// Record lets the cloud's time catch up, and brings the history's operations up to date.
// It returns the new versions of balancers, for the caller to put among the objects.
func (p *Provider) Record(h *history.History, now history.Time) (changed []history.Object, err error) {
	for _, b := range p.instances {
		err = errors.Join(err, b.SetClock(now))
	}
	p.Advance(now)
	if h.Cloud == nil {
		h.Cloud = &history.Cloud{Strategy: p.job.Subset}
	}
	p.mu.Lock()
	names := slices.Sorted(maps.Keys(p.bodies))
	h.Cloud.Operations = slices.Clone(p.operations)
	p.mu.Unlock()
	for _, name := range names {
		o := history.Object{ObjectRef: timeline.ObjectRef{APIVersion: history.BalancerVersion, Kind: history.BalancerKind, Name: name}, At: now}
		b := p.describe(name)
		o.Deleted = b == nil
		if b != nil {
			var failed error
			o.Body, failed = json.Marshal(b)
			err = errors.Join(err, failed)
		}
		p.mu.Lock()
		if !bytes.Equal(o.Body, p.bodies[name]) {
			p.bodies[name], changed = o.Body, append(changed, o)
		}
		p.mu.Unlock()
	}
	return changed, err
}

// describe returns nil for a balancer that does not exist.
func (p *Provider) describe(name string) *history.Balancer {
	have := p.Peek(name)
	if have.Frontend == nil && len(have.Groups) == 0 {
		return nil
	}
	b := &history.Balancer{Groups: []history.Group{}}
	if f := have.Frontend; f != nil {
		b.Service, b.HealthPort = f.Service, f.Health.Port
	}
	for _, g := range have.Groups {
		group := history.Group{Zone: g.Zone, Members: []history.Member{}}
		for _, e := range g.Endpoints {
			passes := 0
			for _, in := range p.instances {
				if mac, exists := p.machines[e.Node]; exists && in.Healthy(name, mac) {
					passes++
				}
			}
			group.Members = append(group.Members, history.Member{Node: e.Node, Healthy: passes == len(p.instances), Unhealthy: passes == 0})
		}
		b.Groups = append(b.Groups, group)
	}
	return b
}
