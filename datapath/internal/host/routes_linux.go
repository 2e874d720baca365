package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// dumpAttempts bounds how often a list that met a change is begun again.
const dumpAttempts = 10

// PodRoutes returns the device of each address that has a route of its own with no gateway, as a pod
// at the end of a veth pair has. Devices that lead to a gateway are left out: they lead to other nodes.
func PodRoutes() (map[netip.Addr]int, error) {
	var routes []netlink.Route
	var err error = netlink.ErrDumpInterrupted
	for i := 0; i < dumpAttempts && errors.Is(err, netlink.ErrDumpInterrupted); i++ {
		routes, err = netlink.RouteList(nil, netlink.FAMILY_ALL)
	}
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	devices, onward := map[netip.Addr]int{}, map[int]bool{}
	for _, r := range routes {
		for _, hop := range r.MultiPath {
			onward[hop.LinkIndex] = true
		}
		if r.Gw != nil || r.Via != nil {
			onward[r.LinkIndex] = true
		} else if r.Dst != nil && r.Type == unix.RTN_UNICAST && r.LinkIndex > 1 {
			addr, _ := netip.AddrFromSlice(r.Dst.IP)
			if ones, bits := r.Dst.Mask.Size(); ones == bits {
				devices[addr.Unmap()] = r.LinkIndex
			}
		}
	}
	maps.DeleteFunc(devices, func(_ netip.Addr, device int) bool { return onward[device] })
	return devices, nil
}

// WatchRoutes calls changed, from another goroutine, whenever PodRoutes may have changed.
func WatchRoutes(ctx context.Context, changed func()) error {
	// IPv4 routes go with their device unannounced.
	return watch(ctx, unix.RTMGRP_LINK|unix.RTMGRP_IPV4_ROUTE|unix.RTMGRP_IPV6_ROUTE, changed)
}
