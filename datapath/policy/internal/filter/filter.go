// Package filter is the part of network policy that lives in the kernel: the programs, and their maps.
package filter

import (
	"bytes"
	"errors"
	"fmt"
	"maps"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/hook"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

// Limits size the maps.
type Limits struct{ Addresses, Rules, Members, Connections, Datagrams int }

// DefaultLimits go with a proxy that tracks so many flows. A connection between two of the node's pods counts twice.
func DefaultLimits(flows int) Limits {
	return Limits{Addresses: 1 << 12, Rules: 1 << 17, Members: 1 << 21, Connections: 2 * flows, Datagrams: 1 << 14}
}

func (l Limits) byName() map[string]int {
	return map[string]int{
		bpfMapSubjects: l.Addresses, bpfMapGuarded: l.Addresses, bpfMapPermits: l.Rules, bpfMapPeers: l.Members,
		bpfMapConnections: l.Connections, bpfMapPasses: l.Datagrams, bpfMapRevision: 1, bpfMapSwept: 1, bpfMapTallies: tallySlots,
	}
}

// attachments is where programs are attached: hook.Hooks, or a simulation's list.
type attachments interface {
	Attach(index int, side hook.Side, program *ebpf.Program) error
	DetachIf(unwanted func(index int) bool) error
}

// Filter is the programs over one node's state. Apart from Sweep and the methods of Maps, it is not safe for concurrent use.
type Filter struct {
	Maps
	// Gate, if set, is called before each write. With an error, the write does not happen.
	Gate func() error

	programs bpfPrograms
	hooks    attachments
}

// Maps is a view of the state. Its methods only read.
type Maps struct{ all map[string]*ebpf.Map }

// Close releases the maps. What is pinned stays.
func (m Maps) Close() (err error) {
	for _, one := range m.all {
		err = errors.Join(err, one.Close())
	}
	return err
}

// Open adopts or creates the state in bpffs, beside that of the proxy, whose lock the caller must hold.
// The last agent's programs go on serving until Attach replaces them.
func Open(bpffs string, limits Limits) (*Filter, error) {
	proxy, err := kernel.OpenState(bpffs)
	if err != nil {
		return nil, err
	}
	defer func() { _ = proxy.Close() }() // the programs keep its maps
	p := pinsIn(bpffs)
	if err := p.prepare(); err != nil {
		return nil, err
	}
	return load(proxy, limits, p.openMap, kernel.Hooks(bpffs, hook.AfterProxy))
}

func load(proxy *kernel.State, limits Limits, open func(*ebpf.MapSpec) (*ebpf.Map, error), hooks attachments) (*Filter, error) {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(_BpfBytes))
	if err != nil {
		return nil, err
	}
	f := &Filter{Maps: Maps{map[string]*ebpf.Map{}}, hooks: hooks}
	for name, size := range limits.byName() {
		spec.Maps[name].MaxEntries = uint32(size)
		m, err := open(spec.Maps[name])
		if err != nil {
			return nil, errors.Join(fmt.Errorf("open policy's %s map: %w", name, err), f.Close())
		}
		f.all[name] = m
	}
	shared := maps.Clone(f.all)
	maps.Copy(shared, proxy.Shared())
	for name, m := range shared {
		spec.Maps[name].MaxEntries, spec.Maps[name].Flags = m.MaxEntries(), m.Flags()
	}
	if err := spec.LoadAndAssign(&f.programs, &ebpf.CollectionOptions{MapReplacements: shared}); err != nil {
		return nil, errors.Join(fmt.Errorf("load the programs of network policy: %w", err), f.Close())
	}
	return f, nil
}

// Close releases what the process holds. Attached programs go on serving.
func (f *Filter) Close() error { return errors.Join(f.programs.Close(), f.Maps.Close()) }

// Sweep frees expired connections. Packets ignore those by themselves, and sweep a table that is full.
func (f *Filter) Sweep() error {
	if _, err := f.programs.Sweep.Run(&ebpf.RunOptions{}); err != nil {
		return fmt.Errorf("sweep policy's expired connections: %w", err)
	}
	return nil
}

// Attach puts the programs on both sides of a pod's device, each in one step. They judge only the pods that are listed.
func (f *Filter) Attach(device int) error {
	err := f.Gated(func() error { return f.hooks.Attach(device, hook.Ingress, f.programs.FromPod) })
	if err == nil {
		err = f.Gated(func() error { return f.hooks.Attach(device, hook.Egress, f.programs.ToPod) })
	}
	if err != nil {
		return fmt.Errorf("attach to device %d: %w", device, err)
	}
	return nil
}

// DetachIf takes the programs off the devices that are unwanted.
func (f *Filter) DetachIf(unwanted func(device int) bool) error { return f.hooks.DetachIf(unwanted) }

// Gated makes one write, if the Gate lets it.
func (f *Filter) Gated(do func() error) error {
	if f.Gate != nil {
		if err := f.Gate(); err != nil {
			return err
		}
	}
	return do()
}
