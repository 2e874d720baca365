package kernel

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
)

// batchSize must exceed the longest chain of a hash map's bucket.
const batchSize = 128

// each visits every entry. Batches, unlike an iterator, stay correct while entries are deleted.
func each[K, V any](m *ebpf.Map, visit func(K, V)) error {
	keys, values := make([]K, batchSize), make([]V, batchSize)
	for cursor := new(ebpf.MapBatchCursor); ; {
		n, err := m.BatchLookup(cursor, keys, values, nil)
		for i := range n {
			visit(keys[i], values[i])
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read %s: %w", m, err)
		}
	}
}

func dump[K comparable, V any](m *ebpf.Map) (map[K]V, error) {
	all := map[K]V{}
	return all, each(m, func(key K, value V) { all[key] = value })
}

// gate is asked before each write, unless it is nil. A simulation's gate lets packets run meanwhile, or refuses.
type gate func() error

func (g gate) pass() error {
	if g == nil {
		return nil
	}
	return g()
}

func (g gate) put(m *ebpf.Map, key, value any) error {
	if err := g.pass(); err != nil {
		return err
	}
	return m.Put(key, value)
}

func (g gate) putAll(m *ebpf.Map, keys, values any) error {
	if err := g.pass(); err != nil {
		return err
	}
	_, err := m.BatchUpdate(keys, values, nil)
	return err
}

// remove deletes a key, which need not exist.
func remove[K any](g gate, m *ebpf.Map, key K) error {
	err := g.pass()
	if err == nil {
		err = m.Delete(&key)
	}
	if err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
		return fmt.Errorf("delete from %s: %w", m, err)
	}
	return nil
}

// removeIf deletes every entry whose key is unwanted, in the same order every time.
func removeIf[K comparable, V any](g gate, m *ebpf.Map, unwanted func(K) bool) error {
	keys := map[string]K{}
	err := each(m, func(key K, _ V) {
		if unwanted(key) {
			keys[fmt.Sprint(key)] = key
		}
	})
	for _, text := range slices.Sorted(maps.Keys(keys)) {
		err = errors.Join(err, remove(g, m, keys[text]))
	}
	return err
}

// empty deletes every entry of a map that nothing else writes.
func empty[K, V any](m *ebpf.Map) error {
	var keys []K
	err := each(m, func(key K, _ V) { keys = append(keys, key) })
	if err == nil && len(keys) > 0 {
		_, err = m.BatchDelete(keys, nil)
	}
	return err
}
