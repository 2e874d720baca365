package kernel

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Node is what the programs must know of the machine.
type Node struct {
	Devices []Device
	// Addresses are all the node's own. Node ports answer on each.
	Addresses []netip.Addr
	// Masquerade has the address for source NAT of each family that the node has.
	Masquerade []netip.Addr
}

// Device is a network device that carries Ethernet frames.
type Device struct {
	Index int
	Name  string
	// Uplink means that it leads to other nodes and the world, not to the node's pods.
	Uplink bool
}

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// SetNode follows a change of devices or addresses. After an error, it can be called again.
func (d *Datapath) SetNode(node Node) error {
	own := map[bpfAddress]bool{}
	var err error
	for _, addr := range node.Addresses {
		own[encodeAddr(addr)] = true
		if failed := d.gate.put(d.maps.Addresses, encodeAddr(addr), uint8(1)); failed != nil {
			err = fmt.Errorf("list the node's address %s: %w", addr, failed)
		}
	}
	d.settings.Masquerade = [2]bpfAddress{}
	for _, addr := range node.Masquerade {
		d.settings.Masquerade[encodeBool(addr.Is6())] = encodeAddr(addr)
	}
	// A flow to an address that is no longer the node's must notice.
	d.settings.Epoch++
	for _, old := range d.node.Devices {
		if !slices.Contains(node.Devices, old) {
			delete(d.hooked, old.Index)
		}
	}
	d.node = node
	return errors.Join(err, removeIf[bpfAddress, uint8](d.gate, d.maps.Addresses, func(a bpfAddress) bool { return !own[a] }),
		d.storeSettings(), d.hookDevices())
}

// hookDevices gives every device the serving programs, and forgets those that are gone.
func (d *Datapath) hookDevices() (err error) {
	programs := d.serving()
	if programs == nil {
		return nil
	}
	present := map[int]bool{}
	for _, device := range d.node.Devices {
		present[device.Index] = true
		if d.hooked[device.Index] {
			continue
		}
		failed := d.hook(device, programs)
		d.hooked[device.Index] = failed == nil
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("attach to %s: %w", device.Name, failed))
		}
	}
	if d.home != nil {
		err = errors.Join(err, d.home.detachIf(func(index int) bool { return !present[index] }))
	}
	return errors.Join(err, removeIf[uint32, bpfOrigin](d.gate, d.maps.Devices, func(index uint32) bool { return !present[int(index)] }))
}

func (d *Datapath) hook(device Device, programs *bpfPrograms) error {
	if d.home != nil {
		if err := d.home.attach(device.Index, programs); err != nil {
			return err
		}
	}
	origin := bpfOriginORIGIN_POD
	if device.Uplink {
		origin = bpfOriginORIGIN_UPLINK
	}
	return d.gate.put(d.maps.Devices, uint32(device.Index), origin)
}
