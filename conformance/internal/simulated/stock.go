package simulated

import (
	"errors"
	"fmt"
	"sync"

	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/balancer"
)

// stock keeps the machines and balancers that no world uses now, with their programs loaded and their maps empty.
type stock struct {
	mu        sync.Mutex
	machines  map[model][]datapath.Machine
	balancers []*balancer.Balancer
}

// model tells apart the machines whose maps differ in size.
type model struct {
	sizes   [3]int
	compact bool
}

func (s *stock) try(settings datapath.Settings) error {
	m, err := s.machine(settings, true)
	if err != nil {
		return fmt.Errorf("the tier sim runs BPF programs, and so needs root on Linux: %w", err)
	}
	return s.putMachine(m, settings, true)
}

func takeLast[T any](list *[]T) (last T, ok bool) {
	if n := len(*list); n > 0 {
		last, ok, *list = (*list)[n-1], true, (*list)[:n-1]
	}
	return last, ok
}

func (s *stock) machine(settings datapath.Settings, compact bool) (datapath.Machine, error) {
	key := model{settings.Sizes(), compact}
	s.mu.Lock()
	free := s.machines[key]
	m, ok := takeLast(&free)
	if ok {
		s.machines[key] = free
	}
	s.mu.Unlock()
	if ok {
		return m, nil
	}
	return datapath.NewMachine(settings, compact)
}

func (s *stock) putMachine(m datapath.Machine, settings datapath.Settings, compact bool) error {
	if err := m.Reset(); err != nil {
		return errors.Join(err, m.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machines == nil {
		s.machines = map[model][]datapath.Machine{}
	}
	key := model{settings.Sizes(), compact}
	s.machines[key] = append(s.machines[key], m)
	return nil
}

// balancer has the same hashes in every world, since their seed is part of the program. The clients' ports differ.
func (s *stock) balancer() (*balancer.Balancer, error) {
	s.mu.Lock()
	b, ok := takeLast(&s.balancers)
	s.mu.Unlock()
	if ok {
		return b, nil
	}
	return balancer.Load(balancer.Config{Seed: 1, MaxFlows: 1 << 17, ManualClock: true})
}

func (s *stock) putBalancer(b *balancer.Balancer) error {
	if err := b.Reset(); err != nil {
		return errors.Join(err, b.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.balancers = append(s.balancers, b)
	return nil
}

func (s *stock) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, machines := range s.machines {
		for _, m := range machines {
			err = errors.Join(err, m.Close())
		}
	}
	for _, b := range s.balancers {
		err = errors.Join(err, b.Close())
	}
	s.machines, s.balancers = nil, nil
	return err
}
