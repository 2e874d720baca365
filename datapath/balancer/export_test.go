package balancer

import "github.com/cilium/ebpf"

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
