package kernel

import (
	"errors"
	"io/fs"
)

var (
	// ErrNoPrograms means that no agent has served the node yet.
	ErrNoPrograms = errors.New("the agent has not begun to serve this node")
	// ErrAgentRuns means that an agent has the state.
	ErrAgentRuns = errors.New("an agent is running")
)

// Extend gives new devices the programs that the last agent has pinned in bpffs.
func Extend(bpffs string, devices []Device) error {
	if err := pinsIn(bpffs).checkFormat(); errors.Is(err, fs.ErrNotExist) {
		return ErrNoPrograms
	}
	d := &Datapath{config: Config{BPFFS: bpffs}}
	err := d.openPins()
	if err == nil {
		err = d.extend(devices)
	}
	return errors.Join(err, d.Close())
}

// Extend is the package's Extend, on this machine.
func (m *Machine) Extend(devices []Device) error {
	defer func(gate func() error) { m.Gate = gate }(m.Gate)
	m.Gate = nil
	return (&Datapath{State: m.State, home: m, previous: m.pinned}).extend(devices)
}

func (d *Datapath) extend(devices []Device) error {
	if !d.Serves() || d.maps.Devices == nil {
		return ErrNoPrograms
	}
	d.hooked, d.listed = map[int]bool{}, map[int]bool{}
	err := d.adoptDevices()
	for _, device := range devices {
		var traits bpfTrait
		if err == nil && d.maps.Devices.Lookup(uint32(device.Index), &traits) != nil {
			err = d.hook(device, d.serving())
		}
	}
	return err
}

// Serves reports whether packets meet any programs.
func (d *Datapath) Serves() bool { return d.serving() != nil }
