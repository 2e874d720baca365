package cilium

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
)

// sweep deletes what no entry needs. Masters go first, and what they led to only
// after quiesce, when no packet can still be on its way from one to the other.
func (t *table) sweep(quiesce func() error) error {
	slots, backends, indexes := map[serviceKey]bool{}, map[backendID]bool{}, map[be16]bool{}
	matches, ranges, locals := map[matchKey]bool{}, map[rangeKey]bool{}, map[localKey]bool{}
	for key, s := range t.entries {
		slots[key], indexes[s.reverseNAT] = true, true
		for i, id := range s.slots {
			slots[key.slot(i+1)], backends[id] = true, true
		}
		include(matches, s.matches)
		include(ranges, s.ranges)
		include(locals, s.locals)
	}
	for _, addr := range t.own {
		locals[toLocalKey(addr)] = true
	}
	t.strays = nil
	stale := len(t.services.unwanted(among(slots))) + len(t.backends.unwanted(among(backends)))
	err := errors.Join(t.matches.prune(among(matches)), t.ranges.prune(among(ranges)),
		t.services.prune(func(key serviceKey) bool { return slots[key] || key.Slot != 0 || key.Scope != external }))
	if err == nil && stale > 0 {
		err = quiesce()
	}
	if err == nil {
		err = t.services.prune(among(slots))
	}
	if err != nil {
		return err
	}
	return errors.Join(t.backends.prune(among(backends)), t.reverseNAT.prune(among(indexes)), t.locals.prune(among(locals)))
}

func include[K comparable](set map[K]bool, keys []K) {
	for _, key := range keys {
		set[key] = true
	}
}

func among[K comparable](set map[K]bool) func(K) bool { return func(key K) bool { return set[key] } }

// awaitPrograms returns once every program that was running has ended. The kernel promises that of an update to a map of maps.
func awaitPrograms() error {
	spec := &ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1}
	inner, err := ebpf.NewMap(spec)
	if err != nil {
		return fmt.Errorf("wait for running programs: %w", err)
	}
	outer, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: 1, InnerMap: spec})
	if err == nil {
		err = errors.Join(outer.Put(uint32(0), inner), outer.Close())
	}
	if err = errors.Join(err, inner.Close()); err != nil {
		return fmt.Errorf("wait for running programs: %w", err)
	}
	return nil
}
