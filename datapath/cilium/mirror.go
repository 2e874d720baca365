package cilium

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// store is the writing half of a map.
type store interface {
	Put(key, value any) error
	Delete(key any) error
}

// mirror is a map that no program writes, with a copy of its rows, so that only differences are written.
type mirror[K, V comparable] struct {
	role role
	// store is nil if the objects were built without the map.
	store store
	limit int
	rows  map[K]V
}

func (m *mirror[K, V]) adopt(maps *mapSet, r role) error {
	m.role, m.rows = r, map[K]V{}
	kernel := maps.open[r]
	if kernel == nil {
		return nil
	}
	m.store, m.limit = kernel, int(kernel.MaxEntries())
	var key K
	var row V
	rows := kernel.Iterate()
	for rows.Next(&key, &row) {
		m.rows[key] = row
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("read the %s map: %w", r, err)
	}
	return nil
}

func (m *mirror[K, V]) put(key K, row V) error {
	if old, exists := m.rows[key]; m.store == nil || exists && old == row {
		return nil
	}
	switch err := m.store.Put(&key, &row); {
	case errors.Is(err, syscall.E2BIG), errors.Is(err, syscall.ENOSPC):
		return &plan.FullError{Map: string(m.role), Limit: m.limit}
	case err != nil:
		return fmt.Errorf("write the %s map: %w", m.role, err)
	}
	m.rows[key] = row
	return nil
}

// unwanted lists the keys that keep turns down.
func (m *mirror[K, V]) unwanted(keep func(K) bool) (keys []K) {
	for key := range m.rows {
		if !keep(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (m *mirror[K, V]) prune(keep func(K) bool) error {
	for _, key := range m.unwanted(keep) {
		if err := m.store.Delete(&key); err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
			return fmt.Errorf("delete from the %s map: %w", m.role, err)
		}
		delete(m.rows, key)
	}
	return nil
}
