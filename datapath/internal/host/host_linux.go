package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

// Prepare lets the loopback device, and no other, take packets from the node's own
// addresses and route them. The programs send translated packets that way.
func Prepare() error {
	for _, name := range []string{"accept_local", "route_localnet"} {
		path := "/proc/sys/net/ipv4/conf/lo/" + name
		if value, _ := os.ReadFile(path); strings.TrimSpace(string(value)) == "1" {
			continue
		}
		if err := os.WriteFile(path, []byte("1\n"), 0); err != nil {
			return fmt.Errorf("set net.ipv4.conf.lo.%s=1: %w", name, err)
		}
	}
	return nil
}

// Hindrances lists settings under which the kernel drops translated packets.
func Hindrances() (found []string) {
	read := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/net/ipv4/" + name)
		return strings.TrimSpace(string(value))
	}
	if read("ip_forward") == "0" {
		found = append(found, "net.ipv4.ip_forward is 0, and must be 1")
	}
	all := read("conf/all/rp_filter")
	for _, device := range []string{"default", "lo"} {
		if max(all, read("conf/"+device+"/rp_filter")) == "1" {
			found = append(found, "reverse-path filtering is strict; net.ipv4.conf.all.rp_filter=2 makes it loose")
		}
	}
	return slices.Compact(found)
}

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
	var node kernel.Node
	for _, link := range links {
		if a := link.Attrs(); hookable(a) {
			node.Devices = append(node.Devices, kernel.Device{Index: a.Index, Name: a.Name, Uplink: slices.Contains(indexes, a.Index)})
		}
	}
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

// hookable leaves out a bond's members, whose packets are seen on the bond.
func hookable(a *netlink.LinkAttrs) bool {
	_, bonded := a.Slave.(*netlink.BondSlave)
	return !bonded && (a.EncapType == "ether" || a.EncapType == "loopback")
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
		if a := links[i].Attrs(); !hookable(a) {
			return nil, fmt.Errorf("the device %q is not Ethernet, or is part of a bond", name)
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
