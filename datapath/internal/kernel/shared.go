package kernel

import (
	"io"

	"github.com/cilium/ebpf"
)

// Shared returns, by name, the maps that the programs of network policy read. They stay the state's.
func (s *State) Shared() map[string]*ebpf.Map {
	m := &s.maps
	return map[string]*ebpf.Map{bpfMapAddresses: m.Addresses, bpfMapDevices: m.Devices, bpfMapFlows: m.Flows, bpfMapSettings: m.Settings}
}

// Annex returns a folder among the state pinned in bpffs, for another part of the agent. Cleanup removes it.
func Annex(bpffs, name string) string { return pinsIn(bpffs).path(name) }

// Each visits every entry of a hash map, also while entries are deleted.
func Each[K, V any](m *ebpf.Map, visit func(K, V)) error { return each(m, visit) }

// Pass reports whether a program lets a frame go on that entered the node by the device.
func Pass(program *ebpf.Program, device int, frame []byte) (bool, error) {
	fate, _, err := run(program, device, frame)
	return fate == Routed, err
}

// Empty deletes every entry of a map that nothing else writes.
func Empty[K, V any](m *ebpf.Map) error { return empty[K, V](m) }

// Lock takes the state pinned in bpffs for this process, until the result is closed. It fails while an agent runs.
func Lock(bpffs string) (io.Closer, error) { return pinsIn(bpffs).lock() }
