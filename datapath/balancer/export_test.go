package balancer

import (
	"errors"

	"github.com/cilium/ebpf"
)

// Collide gives every flow's entry to another client, as if that one had the same digest and had come first.
func (b *Balancer) Collide() (err error) {
	var id xdpFlowId
	var flow xdpFlow
	entries := b.objects.Flows.Iterate()
	for entries.Next(&id, &flow) {
		flow.Key.Client[1]++
		err = errors.Join(err, b.objects.Flows.Put(&id, &flow))
	}
	return errors.Join(err, entries.Err())
}

// Entries counts what the kernel holds of Services.
func (b *Balancer) Entries() (n int) {
	for _, m := range []*ebpf.Map{b.objects.Frontends, b.objects.Chunks, b.objects.Members} {
		var key, value []byte
		for entries := m.Iterate(); entries.Next(&key, &value); {
			n++
		}
	}
	return n
}
