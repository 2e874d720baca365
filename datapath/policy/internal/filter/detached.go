package filter

import (
	"errors"
	"maps"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/hook"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

type place struct {
	device int
	side   hook.Side
}

// places stands in for the devices.
type places map[place]*ebpf.Program

func (p places) Attach(device int, side hook.Side, program *ebpf.Program) error {
	p[place{device, side}] = program
	return nil
}

func (p places) DetachIf(unwanted func(int) bool) error {
	maps.DeleteFunc(p, func(at place, _ *ebpf.Program) bool { return unwanted(at.device) })
	return nil
}

// Detached is a filter that pins and attaches nothing. Frames are put through it by hand.
type Detached struct {
	*Filter
	places places
}

// OpenDetached loads the programs beside a proxy, whose clock they read.
func OpenDetached(proxy *kernel.State, limits Limits) (*Detached, error) {
	d := &Detached{places: places{}}
	var err error
	if d.Filter, err = load(proxy, limits, ebpf.NewMap, d.places); err != nil {
		return nil, err
	}
	return d, nil
}

// FromPod reports whether a frame may go on that came by a pod's device, and that the proxy has left to be routed.
func (d *Detached) FromPod(device int, frame []byte) (bool, error) {
	return kernel.Pass(d.places[place{device, hook.Ingress}], device, frame)
}

// ToPod reports whether a frame may leave by a pod's device. It entered the node by another: by
// the loopback device, 1, if the proxy had it routed afresh, and by none, 0, if the node sent it.
// A refusal that the proxy sends back to a pod entered by that pod's device.
func (d *Detached) ToPod(device, entered int, frame []byte) (bool, error) {
	return kernel.Pass(d.places[place{device, hook.Egress}], entered, frame)
}

// Reset makes the filter as it was when new.
func (d *Detached) Reset() error {
	d.Gate = nil
	clear(d.places)
	err := errors.Join(d.all[bpfMapRevision].Put(uint32(0), uint32(0)), d.all[bpfMapSwept].Put(uint32(0), uint64(0)))
	for slot := range uint32(tallySlots) {
		err = errors.Join(err, d.all[bpfMapTallies].Put(slot, make([]uint64, ebpf.MustPossibleCPU())))
	}
	return errors.Join(err, kernel.Empty[[16]byte, Subject](d.all[bpfMapSubjects]), kernel.Empty[uint32, uint8](d.all[bpfMapGuarded]),
		kernel.Empty[row, Rule](d.all[bpfMapPermits]), kernel.Empty[peer, uint8](d.all[bpfMapPeers]),
		kernel.Empty[ends, connection](d.all[bpfMapConnections]), kernel.Empty[[48]byte, [16]byte](d.all[bpfMapPasses]))
}
