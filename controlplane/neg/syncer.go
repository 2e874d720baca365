package neg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/subset"
)

// maxRetries is how often a failing sync is tried again before it is left to the next event or resync.
const maxRetries = 15

// Options configures a Syncer.
type Options struct {
	Strategy subset.Strategy
	// ClusterID tells this cluster's balancers from others. It is the UID of the kube-system namespace.
	ClusterID string
	// DefaultSubnet, if set, gives nodes of other subnets groups of their own.
	DefaultSubnet string
	// NodeHealth is the health check of Services with the Cluster policy.
	NodeHealth         cloudapi.HealthCheck
	TCPDrain, UDPDrain time.Duration
	// KeepDraining keeps a draining node in a Local Service while it hosts endpoints.
	KeepDraining bool
	// CancelDetach lets a Local Service attach a node whose detach is still pending.
	CancelDetach bool
	// Poll is how often a pending operation is looked at.
	Poll time.Duration
	// A retry waits for between one and two times a delay that doubles from RetryMin, and at most RetryMax.
	RetryMin, RetryMax time.Duration
	// Seed seeds the jitter of retries.
	Seed uint64
}

// Defaults returns the options of production, but for the cluster's ID.
func Defaults() Options {
	return Options{
		Strategy: subset.Steady{}, NodeHealth: cloudapi.HealthCheck{Port: 10256, Path: "/healthz"},
		TCPDrain: 30 * time.Second, Poll: time.Second, RetryMin: 5 * time.Second, RetryMax: 600 * time.Second,
	}
}

// Syncer reconciles every balancer of one cluster. It is not safe for concurrent use.
type Syncer struct {
	cluster
	api      cloudapi.API
	jitter   *rand.Rand
	progress map[string]*progress
}

// progress is what is remembered of one balancer. A restart loses it, at no
// cost but an unfinished move: the cloud lists the operations in flight.
type progress struct {
	// current is set by a pass, and cleared by an event.
	current  bool
	awaited  []uint64
	failures int
	// selected is the last selection, and settled says that the cloud has it.
	selected subset.Request
	settled  bool
	move     *subset.Move
}

// New returns a Syncer that knows no object yet. Call Sync only after it has
// observed the whole cluster: it deletes what it knows no reason for.
func New(api cloudapi.API, o Options) *Syncer {
	return &Syncer{cluster: newCluster(o), api: api, jitter: rand.New(rand.NewPCG(o.Seed, 0)), progress: map[string]*progress{}}
}

// Observe takes the newest version of a Node, a Service or an EndpointSlice,
// and returns the names of the balancers to sync.
func (s *Syncer) Observe(object any, deleted bool) []string {
	n, isNode := object.(*corev1.Node)
	if !isNode {
		return s.touch(s.observe(object, deleted))
	}
	zones := s.observeNode(n, deleted)
	if zones == nil {
		return nil
	}
	var names []string
	for name, svc := range s.services {
		if svc.local || !s.indifferent(s.progress[name], n.Name, zones) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return s.touch(names)
}

// indifferent reports whether a Service of the Cluster policy keeps its members whatever has become of the node. Under
// Steady it does, if the node is none of them and its zones have candidates to spare. In a large cluster that is most Services.
func (s *Syncer) indifferent(p *progress, node string, zones []string) bool {
	if _, steady := s.options.Strategy.(subset.Steady); !steady || s.options.DefaultSubnet != "" || p == nil || !p.settled || !p.current {
		return false
	}
	return !slices.ContainsFunc(zones, func(zone string) bool {
		return len(p.selected.Nodes.In(zone)) <= p.selected.Limit+1 || slices.Contains(p.selected.Current[zone], node)
	})
}

// Resync returns every balancer that this cluster has or should have, to sync.
// It finds those whose Service was deleted while no controller ran.
func (s *Syncer) Resync(ctx context.Context) ([]string, error) {
	names, err := s.api.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the balancers: %w", err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, s.namer.prefix()) })
	names = slices.AppendSeq(names, maps.Keys(s.services))
	slices.Sort(names)
	return s.touch(slices.Compact(names)), nil
}

func (s *Syncer) touch(names []string) []string {
	for _, name := range names {
		if p := s.progress[name]; p != nil {
			p.current = false
		}
	}
	return names
}

// Sync makes one pass over a balancer. It returns how soon to call it again,
// also with an error, or zero if nothing is left to do until the next event.
func (s *Syncer) Sync(ctx context.Context, name string) (again time.Duration, err error) {
	p := s.progress[name]
	if p == nil {
		p = &progress{}
		s.progress[name] = p
	}
	if err := s.pass(ctx, name, p); err != nil {
		p.current, p.settled = false, false
		if p.failures++; p.failures > maxRetries {
			p.failures = 0
			return 0, fmt.Errorf("%s: giving up after %d retries: %w", name, maxRetries, err)
		}
		delay := min(s.options.RetryMin<<(p.failures-1), s.options.RetryMax)
		return min(delay+time.Duration(s.jitter.Float64()*float64(delay)), s.options.RetryMax), fmt.Errorf("%s: %w", name, err)
	}
	if len(p.awaited) > 0 {
		return s.options.Poll, nil
	}
	p.failures, p.move = 0, nil
	if _, exists := s.services[name]; !exists {
		delete(s.progress, name)
	}
	return 0, nil
}

func (s *Syncer) pass(ctx context.Context, name string, p *progress) error {
	if err := s.reap(ctx, p); err != nil || p.current {
		return err
	}
	svc, exists := s.services[name]
	if exists && s.slices[name] == nil {
		p.settled = false
		return nil // no slice at all says nothing about the endpoints
	}
	have, err := s.api.Describe(ctx, name)
	if err != nil {
		return fmt.Errorf("describe: %w", err)
	}
	writes := planRemoval(name, have)
	if exists {
		want := s.desired(name, svc)
		want.lastSize, want.move = p.selected.Current.Len(), p.move
		writes, p.selected = plan(want, have)
	}

	p.current, p.settled, p.awaited = true, len(writes)+len(have.Pending) == 0, nil
	for _, op := range have.Pending {
		p.awaited = append(p.awaited, op.ID)
	}
	var errs []error
	for _, w := range writes {
		op, err := s.api.Submit(ctx, w)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w.Verb, err))
			continue
		}
		p.awaited = append(p.awaited, op.ID)
	}
	return errors.Join(errs...)
}

// reap stops awaiting the operations that have finished. Each calls for another pass.
func (s *Syncer) reap(ctx context.Context, p *progress) error {
	var errs []error
	p.awaited = slices.DeleteFunc(p.awaited, func(id uint64) bool {
		op, err := s.api.Operation(ctx, id)
		switch {
		case errors.Is(err, cloudapi.ErrNotFound): // it finished long ago
		case err != nil:
			errs = append(errs, fmt.Errorf("operation %d: %w", id, err))
			return false
		case !op.Done:
			return false
		case op.Error != "":
			errs = append(errs, fmt.Errorf("%s failed: %s", op.Verb, op.Error))
		default:
			p.failures = 0 // only failures in a row use up the retries
		}
		p.current = false
		return true
	})
	return errors.Join(errs...)
}

// Rebalance starts one round of at most budget moves, if the strategy makes
// any, and returns the balancers to sync. Those still changing sit it out.
func (s *Syncer) Rebalance(budget int) []string {
	rebalancer, ok := s.options.Strategy.(subset.Rebalancer)
	if !ok {
		return nil
	}
	names := slices.Sorted(maps.Keys(s.progress))
	requests := make([]subset.Request, len(names))
	for i, name := range names {
		p := s.progress[name]
		requests[i] = p.selected
		if !p.settled || !p.current {
			requests[i].Nodes = nil // it counts as load, but has nowhere to move to
		}
	}
	var moved []string
	for _, m := range rebalancer.Rebalance(requests, budget) {
		s.progress[names[m.Service]].move = &m
		moved = append(moved, names[m.Service])
	}
	return s.touch(moved)
}
