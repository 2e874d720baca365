package kernel

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
)

// batchSize must exceed the longest chain of a hash map's bucket.
const batchSize = 512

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

// remove deletes a key, which need not exist.
func remove[K any](m *ebpf.Map, key K) error {
	if err := m.Delete(&key); err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
		return fmt.Errorf("delete from %s: %w", m, err)
	}
	return nil
}

// removeIf deletes every entry whose key is unwanted.
func removeIf[K comparable, V any](m *ebpf.Map, unwanted func(K) bool) error {
	all, err := dump[K, V](m)
	for key := range all {
		if unwanted(key) {
			err = errors.Join(err, remove(m, key))
		}
	}
	return err
}
