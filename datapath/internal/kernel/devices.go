package kernel

import (
	"errors"
	"fmt"
	"slices"
)

// adoptDevices finds out whether the last agent has left translation in two stages on.
func (d *Datapath) adoptDevices() error {
	listed, err := dump[uint32, bpfTrait](d.maps.Devices)
	d.staged = len(listed) > 0
	for _, traits := range listed {
		d.staged = d.staged && (traits&bpfTraitTRAIT_STAGED != 0 || traits&bpfTraitTRAIT_ORIGIN == 0)
	}
	return err
}

// hookDevices gives every device the serving programs. Once those are this build's on all
// of them, it turns on what the programs of an earlier release would not understand.
func (d *Datapath) hookDevices() error {
	programs := d.serving()
	if programs == nil {
		return nil
	}
	if err := d.hookAll(programs); err != nil || d.staged || !d.active {
		return err
	}
	d.staged = true
	clear(d.listed)
	return d.hookAll(programs)
}

// hookAll also forgets the devices that are gone.
func (d *Datapath) hookAll(programs *bpfPrograms) (err error) {
	listed, attached := map[int]bool{}, map[int]bool{}
	// The packets of a bridge's ports must not pass for those of a device that has no programs.
	devices := slices.Clone(d.node.Devices)
	slices.SortStableFunc(devices, func(a, b Device) int { return int(encodeBool(b.Stacked)) - int(encodeBool(a.Stacked)) })
	for _, device := range devices {
		if device.Bare && !d.staged {
			continue
		}
		listed[device.Index], attached[device.Index] = true, !device.Stacked
		if failed := d.hook(device, programs); failed != nil {
			err = errors.Join(err, fmt.Errorf("attach to %s: %w", device.Name, failed))
		}
	}
	if d.home != nil {
		err = errors.Join(err, d.home.detachIf(func(index int) bool { return !attached[index] }))
	}
	return errors.Join(err, removeIf[uint32, bpfTrait](d.gate, d.maps.Devices, func(index uint32) bool { return !listed[int(index)] }))
}

func (d *Datapath) hook(device Device, programs *bpfPrograms) error {
	if d.home != nil && !device.Stacked && !d.hooked[device.Index] {
		if err := d.announce(device); err != nil {
			return err
		}
		if err := d.home.attach(device.Index, programs); err != nil {
			return err
		}
		d.hooked[device.Index] = true
	}
	if d.listed[device.Index] {
		return nil
	}
	err := d.gate.put(d.maps.Devices, uint32(device.Index), device.traits(d.staged))
	d.listed[device.Index] = err == nil
	return err
}

// announce tells the programs that a new device is bare, before they meet its first packet.
func (d *Datapath) announce(device Device) error {
	var traits bpfTrait
	if !device.Bare || d.maps.Devices.Lookup(uint32(device.Index), &traits) == nil && traits&bpfTraitTRAIT_BARE != 0 {
		return nil
	}
	return d.gate.put(d.maps.Devices, uint32(device.Index), bpfTraitTRAIT_BARE)
}

func (device Device) traits(staged bool) bpfTrait {
	traits := bpfTraitTRAIT_POD
	if device.Uplink {
		traits = bpfTraitTRAIT_UPLINK
	}
	if device.Bare {
		traits |= bpfTraitTRAIT_BARE
	}
	if staged {
		traits |= bpfTraitTRAIT_STAGED
	}
	return traits
}
