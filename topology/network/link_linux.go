package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/internal/awake"
)

// connect gives h its Device, whose other end is in upper. It runs on the network's thread.
func (n *Network) connect(h, upper *Host, peerPrefix string) error {
	n.links++
	mac := func(end byte) net.HardwareAddr {
		return net.HardwareAddr{2, 0, 0, end, byte(n.links >> 8), byte(n.links)}
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr = fmt.Sprintf("%s%d", peerPrefix, n.links), mac(1)
	attrs.NumTxQueues, attrs.NumRxQueues = 1, 1
	h.MAC = mac(0)
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = Device, h.MAC, netlink.NsFd(h.ns)
	if err := upper.netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("add a veth pair: %w; the kernel needs CONFIG_VETH", err)
	}
	own, err := h.netlink.LinkByName(Device)
	if err != nil {
		return err
	}
	h.Index, h.Peer = own.Attrs().Index, veth
	if err := errors.Join(h.netlink.LinkSetUp(own), upper.raise(veth, upper != n.core)); err != nil {
		return err
	}
	// Until the kernel has noticed the carrier, it drops what is sent.
	return errors.Join(h.awaitCarrier(own), upper.awaitCarrier(veth))
}

// raise brings a link up. A port of the bridge does without offload, and so finishes checksums and cuts segments as a
// network card would. Otherwise no receiver would verify a checksum, and a wrong rewrite would pass.
func (h *Host) raise(link netlink.Link, offload bool) error {
	if offload {
		return h.netlink.LinkSetUp(link)
	}
	if err := h.Enter(); err != nil {
		return err
	}
	if err := setOffload(link, unix.ETHTOOL_STXCSUM, 0); err != nil {
		return fmt.Errorf("turn off checksum offload: %w", err)
	}
	return h.netlink.LinkSetUp(link)
}

// setOffload gives an ethtool command for a link of the calling thread's namespace.
func setOffload(link netlink.Link, command, value uint32) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer func() { _ = unix.Close(fd) }()
	request := struct {
		name  [unix.IFNAMSIZ]byte
		value *[2]uint32
		_     [16]byte
	}{value: &[2]uint32{command, value}}
	copy(request.name[:], link.Attrs().Name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return os.NewSyscallError("ethtool", errno)
	}
	return nil
}

func (h *Host) awaitCarrier(link netlink.Link) error {
	return await("the link "+link.Attrs().Name, func() bool {
		now, err := h.netlink.LinkByIndex(link.Attrs().Index)
		return err == nil && now.Attrs().OperState == netlink.OperUp
	})
}

func await(what string, ready func() bool) error {
	if !awake.Poll(context.Background(), 200*time.Microsecond, 30*time.Second, ready) {
		return fmt.Errorf("%s did not come up", what)
	}
	return nil
}

// plug adds a host to the bridge, which floods nothing to it.
func (n *Network) plug(h *Host) error {
	nl := n.core.netlink
	if err := nl.LinkSetMaster(h.Peer, n.bridge); err != nil {
		return err
	}
	return errors.Join(nl.LinkSetFlood(h.Peer, false), nl.LinkSetLearning(h.Peer, false), nl.NeighSet(&netlink.Neigh{
		LinkIndex: h.Peer.Attrs().Index, Family: unix.AF_BRIDGE, State: netlink.NUD_NOARP, Flags: netlink.NTF_MASTER, HardwareAddr: h.MAC,
	}))
}
