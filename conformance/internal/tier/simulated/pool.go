package simulated

import (
	"errors"
	"fmt"
	"sync"

	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/datapath/policy"
)

// pool keeps the machines and balancers that no world uses now, with their programs loaded and their maps empty.
type pool struct {
	mu        sync.Mutex
	machines  map[model][]machine
	balancers []*balancer.Balancer
}

// machine is a node's kernel. It has the programs of policy only for a timeline that needs them.
type machine struct {
	proxy  datapath.Machine
	policy *policy.Machine
}

// model tells apart the machines whose maps differ.
type model struct {
	sizes           datapath.Sizes
	compact, policy bool
}

func newMachine(kind model) (m machine, err error) {
	if m.proxy, err = datapath.NewMachine(kind.sizes, kind.compact); err != nil || !kind.policy {
		return m, err
	}
	limits := policy.DefaultLimits(kind.sizes.Flows)
	if kind.compact {
		limits = policy.CompactLimits()
	}
	if m.policy, err = policy.NewMachine(&m.proxy.State, limits); err != nil {
		err = errors.Join(err, m.proxy.Close())
	}
	return m, err
}

// outgrown reports whether a map was too small only because it was compact.
func (m machine) outgrown(kind model) (bool, error) {
	outgrown, err := m.proxy.Outgrown()
	if outgrown || err != nil || !kind.compact || m.policy == nil {
		return outgrown, err
	}
	counters, err := m.policy.Counters()
	return counters.Full > 0, err
}

func (m machine) reset() error {
	if m.policy == nil {
		return m.proxy.Reset()
	}
	return errors.Join(m.policy.Reset(), m.proxy.Reset())
}

func (m machine) close() error {
	if m.policy == nil {
		return m.proxy.Close()
	}
	return errors.Join(m.policy.Close(), m.proxy.Close())
}

func (p *pool) try(kind model) error {
	m, err := p.machine(kind)
	if err != nil {
		return fmt.Errorf("the tier sim runs BPF programs, and so needs root on Linux: %w", err)
	}
	return p.putMachine(m, kind)
}

func takeLast[T any](list *[]T) (last T, ok bool) {
	if n := len(*list); n > 0 {
		last, ok, *list = (*list)[n-1], true, (*list)[:n-1]
	}
	return last, ok
}

func (p *pool) machine(key model) (machine, error) {
	p.mu.Lock()
	free := p.machines[key]
	m, ok := takeLast(&free)
	if ok {
		p.machines[key] = free
	}
	p.mu.Unlock()
	if ok {
		return m, nil
	}
	return newMachine(key)
}

func (p *pool) putMachine(m machine, key model) error {
	if err := m.reset(); err != nil {
		return errors.Join(err, m.close())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines == nil {
		p.machines = map[model][]machine{}
	}
	p.machines[key] = append(p.machines[key], m)
	return nil
}

// balancer has the same hashes in every world, since their seed is part of the program. The clients' ports differ.
func (p *pool) balancer() (*balancer.Balancer, error) {
	p.mu.Lock()
	b, ok := takeLast(&p.balancers)
	p.mu.Unlock()
	if ok {
		return b, nil
	}
	return balancer.Load(balancer.Config{Seed: 1, MaxFlows: 1 << 17, ManualClock: true})
}

func (p *pool) putBalancer(b *balancer.Balancer) error {
	if err := b.Reset(); err != nil {
		return errors.Join(err, b.Close())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.balancers = append(p.balancers, b)
	return nil
}

func (p *pool) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, machines := range p.machines {
		for _, m := range machines {
			err = errors.Join(err, m.close())
		}
	}
	for _, b := range p.balancers {
		err = errors.Join(err, b.Close())
	}
	p.machines, p.balancers = nil, nil
	return err
}
