// Package cloud simulates the API of a cloud's load balancers: operations take
// time, finish out of order, meet quotas, and fail wholly or in part. Its
// groups program real balancers.
//
// It has no goroutine and no clock of its own. The same seed and the same calls
// at the same times give the same outcome.
//
// Its Go API is not promised.
package cloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/throughline/throughline/controlplane/cloudapi"
)

// remembered is how many finished operations can still be asked about.
const remembered = 1 << 16

// Options configures a Cloud.
type Options struct {
	Seed uint64
	// Now is the clock. It is required.
	Now func() time.Duration
	// Observe, if set, sees each operation when it starts and when it finishes.
	// It is called in order, and must not call the Cloud.
	Observe func(Event)
}

// Conditions are how the cloud behaves. The zero value is a perfect cloud.
type Conditions struct {
	// An operation takes Latency and a random part of Jitter, so a later one can finish first.
	Latency, Jitter time.Duration
	// Stalled lets no operation finish.
	Stalled bool
	// Refuse is the share of calls that fail at once; 1 is an outage. LoseReply
	// is the share of writes that start, yet return an error.
	Refuse, LoseReply float64
	// Fail is the share of operations that end in an error. Of a failed attach
	// or detach, a random part has been done.
	Fail float64
	// MaxPending bounds the unfinished operations, and MaxMembers those of one balancer. Zero is no quota.
	MaxPending, MaxMembers int
}

// Event is the start or, if Done, the end of an operation.
type Event struct {
	At time.Duration
	cloudapi.Operation
	// Applied are the endpoints that a finished attach or detach dealt with.
	Applied []cloudapi.Endpoint
}

// Cloud implements cloudapi.API. It is safe for concurrent use.
type Cloud struct {
	options Options

	mu         sync.Mutex
	random     *rand.Rand
	conditions Conditions
	balancers  map[string]*resources
	operations map[uint64]*operation
	lastID     uint64
	// queue holds the unfinished operations in the order that they will finish.
	queue     []*operation
	instances []instance
}

// resources are one balancer's. They exist while there is a frontend, a group or an operation.
type resources struct {
	frontend *cloudapi.Frontend
	groups   map[cloudapi.GroupID]map[cloudapi.Endpoint]bool
	pending  []*operation
}

type operation struct {
	cloudapi.Operation
	due time.Duration
}

var _ cloudapi.API = (*Cloud)(nil)

// New returns a perfect cloud with nothing in it.
func New(o Options) *Cloud {
	if o.Observe == nil {
		o.Observe = func(Event) {}
	}
	return &Cloud{options: o, random: rand.New(rand.NewPCG(o.Seed, 0)), balancers: map[string]*resources{}, operations: map[uint64]*operation{}}
}

// Set changes the conditions. Operations under way keep their time.
func (c *Cloud) Set(conditions Conditions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conditions = conditions
}

func (c *Cloud) happens(share float64) bool { return share > 0 && c.random.Float64() < share }

// call runs one API call under the lock, unless the cloud refuses it.
func call[T any](c *Cloud, do func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.happens(c.conditions.Refuse) {
		return *new(T), fmt.Errorf("%w: try again later", cloudapi.ErrUnavailable)
	}
	return do()
}

// List implements cloudapi.API.
func (c *Cloud) List(context.Context) ([]string, error) {
	return call(c, func() ([]string, error) { return slices.Sorted(maps.Keys(c.balancers)), nil })
}

// Describe implements cloudapi.API.
func (c *Cloud) Describe(_ context.Context, name string) (cloudapi.Balancer, error) {
	return call(c, func() (cloudapi.Balancer, error) { return c.balancers[name].describe(), nil })
}

// Peek is Describe for the testbed: it never fails, and leaves the random sequence alone.
func (c *Cloud) Peek(name string) cloudapi.Balancer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.balancers[name].describe()
}

func (r *resources) describe() cloudapi.Balancer {
	if r == nil {
		return cloudapi.Balancer{}
	}
	b := cloudapi.Balancer{Frontend: r.frontend}
	for _, id := range slices.SortedFunc(maps.Keys(r.groups), cloudapi.GroupID.Compare) {
		b.Groups = append(b.Groups, cloudapi.Group{GroupID: id, Endpoints: slices.SortedFunc(maps.Keys(r.groups[id]), cloudapi.Endpoint.Compare)})
	}
	for _, op := range r.pending {
		b.Pending = append(b.Pending, op.Operation)
	}
	return b
}

// Operation implements cloudapi.API.
func (c *Cloud) Operation(_ context.Context, id uint64) (cloudapi.Operation, error) {
	return call(c, func() (cloudapi.Operation, error) {
		if op := c.operations[id]; op != nil {
			return op.Operation, nil
		}
		return cloudapi.Operation{}, fmt.Errorf("%w: operation %d", cloudapi.ErrNotFound, id)
	})
}

// Submit implements cloudapi.API.
func (c *Cloud) Submit(_ context.Context, w cloudapi.Write) (cloudapi.Operation, error) {
	return call(c, func() (cloudapi.Operation, error) {
		if err := c.admit(w); err != nil {
			return cloudapi.Operation{}, err
		}
		op := c.start(w)
		if c.happens(c.conditions.LoseReply) {
			return cloudapi.Operation{}, fmt.Errorf("%w: the reply was lost", cloudapi.ErrUnavailable)
		}
		return op.Operation, nil
	})
}

func (c *Cloud) start(w cloudapi.Write) *operation {
	r := c.balancers[w.Balancer]
	if r == nil {
		r = &resources{groups: map[cloudapi.GroupID]map[cloudapi.Endpoint]bool{}}
		c.balancers[w.Balancer] = r
	}
	if w.Verb == cloudapi.Attach {
		r.cancelDetaches(w)
	}
	now := c.options.Now()
	c.lastID++
	op := &operation{Operation: cloudapi.Operation{ID: c.lastID, Write: w}, due: now + c.conditions.Latency}
	if c.conditions.Jitter > 0 {
		op.due += time.Duration(c.random.Int64N(int64(c.conditions.Jitter)))
	}
	at, _ := slices.BinarySearchFunc(c.queue, op, func(a, b *operation) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.ID, b.ID)) })
	c.queue, r.pending, c.operations[op.ID] = slices.Insert(c.queue, at, op), append(r.pending, op), op
	if old := c.operations[op.ID-remembered]; old != nil && old.Done {
		delete(c.operations, old.ID)
	}
	c.options.Observe(Event{At: now, Operation: op.Operation})
	return op
}

// Advance finishes the operations that are due by now, which must not be ahead of the
// clock. It returns when the next one is, or false if none is under way or the cloud is stalled.
func (c *Cloud) Advance(now time.Duration) (next time.Duration, pending bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) > 0 && !c.conditions.Stalled {
		op := c.queue[0]
		if op.due > now {
			return op.due, true
		}
		c.queue = c.queue[1:]
		applied := c.finish(op)
		c.options.Observe(Event{At: now, Operation: op.Operation, Applied: applied})
	}
	return 0, false
}
