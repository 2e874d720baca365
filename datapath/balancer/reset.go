package balancer

import (
	"errors"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
)

// Reset makes a balancer with a manual clock as it was when loaded, but for its counters.
func (b *Balancer) Reset() (err error) {
	b.mu.Lock()
	names := slices.Collect(maps.Keys(b.services))
	b.mu.Unlock()
	for _, name := range names {
		err = errors.Join(err, b.Delete(name))
	}
	err = errors.Join(err, b.SetClock(0), empty(b.objects.Flows), empty(b.objects.Datagrams))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.serial, b.epoch = 0, 1
	return err
}

func empty(m *ebpf.Map) error {
	var keys [][]byte
	for key, err := m.NextKeyBytes(nil); key != nil || err != nil; key, err = m.NextKeyBytes(key) {
		if err != nil {
			return err
		}
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := remove(m, key); err != nil {
			return err
		}
	}
	return nil
}
