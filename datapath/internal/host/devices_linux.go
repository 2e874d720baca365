package host

import (
	"fmt"
	"net"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

// bareKinds are the link types whose packets begin with their IP header.
var bareKinds = []string{"none", "ipip", "sit", "tunnel6", "ppp", "rawip"}

// devicesOf chooses among stacked devices, so that a packet meets the programs once on its way in and once on its way out.
func devicesOf(links []netlink.Link, uplinks []int) (devices []kernel.Device) {
	for _, link := range links {
		a := link.Attrs()
		d := kernel.Device{Index: a.Index, Name: a.Name, Uplink: slices.Contains(uplinks, a.Index), Bare: slices.Contains(bareKinds, a.EncapType)}
		_, bonded := a.Slave.(*netlink.BondSlave)
		switch kind := link.Type(); {
		case bonded || kind == "ifb" || slices.Contains(uplinks, a.MasterIndex):
			continue // its packets are seen on another device
		case d.Bare:
			// No pod is behind a tunnel. The kernel makes some that are down in every namespace.
			if d.Uplink = true; a.Flags&net.FlagUp == 0 {
				continue
			}
		case a.EncapType != "ether" && a.EncapType != "loopback":
			continue
		case kind == "bridge" || kind == "vrf" || kind == "openvswitch":
			// Pods on one bridge answer each other without passing it.
			d.Stacked = !d.Uplink
		case kind == "macvlan" || kind == "ipvlan":
			d.Stacked = a.NetNsID < 0 && !d.Uplink
		}
		devices = append(devices, d)
	}
	return devices
}

// Devices describes those of the named devices that carry packets to the node.
func Devices(names []string) ([]kernel.Device, error) {
	var links []netlink.Link
	for _, name := range names {
		link, err := netlink.LinkByName(name)
		if err != nil {
			return nil, fmt.Errorf("find the device %s: %w", name, err)
		}
		links = append(links, link)
	}
	return devicesOf(links, nil), nil
}
