package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cilium/ebpf"
)

// format numbers the layouts in state.h and the names of the pins.
const format uint32 = 1

// pins is the folder that holds all pinned state.
type pins string

func pinsIn(bpffs string) pins { return pins(filepath.Join(bpffs, "throughline")) }

// The folders of pins.
const (
	mapPins     = "maps"
	programPins = "programs"
	linkPins    = "links"
)

func (p pins) path(names ...string) string {
	return filepath.Join(string(p), filepath.Join(names...))
}

// checkFormat refuses state that this build would misread. It wraps fs.ErrNotExist if there is none.
func (p pins) checkFormat() error {
	m, err := ebpf.LoadPinnedMap(p.path("format"), nil)
	if err != nil {
		return fmt.Errorf("open the datapath's state in %s: %w", p, err)
	}
	defer func() { _ = m.Close() }()
	var found uint32
	if err := m.Lookup(uint32(0), &found); err != nil {
		return fmt.Errorf("read the format of the state in %s: %w", p, err)
	}
	if found != format {
		return fmt.Errorf("the state in %s has format %d, and this build reads only %d; `agent cleanup` removes it, and ends its flows", p, found, format)
	}
	return nil
}

// prepare checks existing state, or begins new state by pinning its format.
func (p pins) prepare() error {
	err := p.checkFormat()
	if errors.Is(err, fs.ErrNotExist) {
		err = p.pinFormat(format)
	}
	for _, folder := range []string{mapPins, programPins, linkPins} {
		if err == nil {
			err = os.MkdirAll(p.path(folder), 0o700)
		}
	}
	return err
}

func (p pins) pinFormat(number uint32) error {
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Name: "format", Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1,
		Contents: []ebpf.MapKV{{Key: uint32(0), Value: number}},
	})
	if err != nil {
		return fmt.Errorf("create a BPF map, which needs CAP_BPF: %w", err)
	}
	return errors.Join(m.Pin(p.path("format")), m.Close())
}

// State is a view of a datapath's maps. Its methods only read, and are safe for concurrent use.
type State struct {
	maps bpfMaps
}

// byName lists the places of all maps.
func (s *State) byName() map[string]**ebpf.Map {
	m := &s.maps
	return map[string]**ebpf.Map{
		bpfMapAddresses: &m.Addresses, bpfMapAffinity: &m.Affinity, bpfMapBackends: &m.Backends, bpfMapCounters: &m.Counters,
		bpfMapDevices: &m.Devices, bpfMapFlows: &m.Flows, bpfMapFragments: &m.Fragments, bpfMapMembers: &m.Members,
		bpfMapPressure: &m.Pressure, bpfMapRanges: &m.Ranges, bpfMapServices: &m.Services, bpfMapSettings: &m.Settings,
		bpfMapEarly: &m.Early, bpfMapDraft: &m.Draft,
	}
}

// OpenState opens the state pinned in bpffs, whether or not an agent is running.
func OpenState(bpffs string) (*State, error) {
	p, s := pinsIn(bpffs), &State{}
	if err := p.checkFormat(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no agent has pinned its state in %s", bpffs)
	} else if err != nil {
		return nil, err
	}
	for name, m := range s.byName() {
		if name == bpfMapEarly || name == bpfMapDraft {
			continue // nothing but the programs reads these, and an agent makes them if they are missing
		}
		var err error
		if *m, err = ebpf.LoadPinnedMap(p.path(mapPins, name), &ebpf.LoadPinOptions{ReadOnly: true}); err != nil {
			return nil, errors.Join(fmt.Errorf("open the %s map in %s: %w", name, p, err), s.Close())
		}
	}
	return s, nil
}

// Close releases the maps. What is pinned stays.
func (s *State) Close() error { return s.maps.Close() }

// Cleanup detaches the programs and removes all state from bpffs, of whatever format.
func Cleanup(bpffs string) error {
	p := pinsIn(bpffs)
	if _, err := os.Stat(string(p)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	lock, err := p.lock()
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := p.detachAll(); err != nil {
		return err
	}
	// The format goes last, so that no state is ever found without it.
	for _, name := range []string{programPins, mapPins, ""} {
		if err := os.RemoveAll(p.path(name)); err != nil {
			return err
		}
	}
	return nil
}
