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
	err = errors.Join(err, b.SetClock(0), b.emptyFlows())
	slots := make([]uint32, b.objects.Datagrams.MaxEntries())
	for i := range slots {
		slots[i] = uint32(i)
	}
	_, failed := b.objects.Datagrams.BatchUpdate(slots, make([]xdpDatagram, len(slots)), nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.serial, b.epoch = 0, 1
	return errors.Join(err, failed)
}

// emptyFlows takes the flows in batches, since a walk from key to key visits every empty bucket.
func (b *Balancer) emptyFlows() error {
	const batch = 256
	keys, values := make([]xdpFlowId, batch), make([]xdpFlow, batch)
	for cursor := new(ebpf.MapBatchCursor); ; {
		if _, err := b.objects.Flows.BatchLookupAndDelete(cursor, keys, values, nil); errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
