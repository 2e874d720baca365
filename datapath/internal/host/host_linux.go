package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

// Survey reads the node's devices and addresses. With no uplinks named, they are the devices of the default routes.
func Survey(uplinks []string) (kernel.Node, error) {
	links, err1 := netlink.LinkList()
	addrs, err2 := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err := errors.Join(err1, err2); err != nil {
		return kernel.Node{}, fmt.Errorf("list devices and addresses: %w", interrupted(err))
	}
	indexes, err := uplinkIndexes(uplinks, links)
	if err != nil {
		return kernel.Node{}, err
	}
	node := kernel.Node{Devices: devicesOf(links, indexes)}
	for _, a := range addrs {
		node.Addresses = append(node.Addresses, addrOf(a))
	}
	for _, index := range indexes {
		for _, a := range addrs {
			addr := addrOf(a)
			taken := slices.ContainsFunc(node.Masquerade, func(other netip.Addr) bool { return other.Is4() == addr.Is4() })
			if a.LinkIndex == index && !taken && primary(a) {
				node.Masquerade = append(node.Masquerade, addr)
			}
		}
	}
	return node, nil
}

func interrupted(err error) error {
	if errors.Is(err, netlink.ErrDumpInterrupted) {
		return ErrChanging
	}
	return err
}

func addrOf(a netlink.Addr) netip.Addr {
	addr, _ := netip.AddrFromSlice(a.IP)
	return addr.Unmap()
}

func primary(a netlink.Addr) bool {
	return addrOf(a).IsGlobalUnicast() && a.Flags&(unix.IFA_F_SECONDARY|unix.IFA_F_DEPRECATED|unix.IFA_F_TENTATIVE) == 0
}

func uplinkIndexes(names []string, links []netlink.Link) (indexes []int, err error) {
	for _, name := range names {
		i := slices.IndexFunc(links, func(l netlink.Link) bool { return l.Attrs().Name == name })
		if i < 0 {
			return nil, fmt.Errorf("the node has no device %q", name)
		}
		if links[i].Attrs().Slave != nil && links[i].Attrs().Slave.SlaveType() == "bond" {
			return nil, fmt.Errorf("the device %q is part of a bond; name the bond", name)
		}
		indexes = append(indexes, links[i].Attrs().Index)
	}
	if len(names) > 0 {
		return indexes, nil
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", interrupted(err))
	}
	for _, r := range routes {
		if r.Dst == nil || r.Dst.IP.IsUnspecified() {
			indexes = append(indexes, r.LinkIndex)
			for _, hop := range r.MultiPath {
				indexes = append(indexes, hop.LinkIndex)
			}
		}
	}
	if len(indexes) == 0 {
		return nil, errors.New("the node has no default route; name its uplink with --device")
	}
	return indexes, nil
}

// Watch calls changed, from another goroutine, whenever devices or addresses may have changed.
func Watch(ctx context.Context, changed func()) error {
	return watch(ctx, unix.RTMGRP_LINK|unix.RTMGRP_IPV4_IFADDR|unix.RTMGRP_IPV6_IFADDR, changed)
}

func watch(ctx context.Context, subjects uint32, changed func()) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	events := os.NewFile(uintptr(fd), "netlink")
	groups := &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: subjects}
	if err := unix.Bind(fd, groups); err != nil {
		return errors.Join(os.NewSyscallError("bind", err), events.Close())
	}
	context.AfterFunc(ctx, func() { _ = events.Close() })
	go func() {
		// What an event says does not matter, so neither does an overflow that loses some.
		for message := make([]byte, 1); ; changed() {
			if _, err := events.Read(message); err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
		}
	}()
	return nil
}
