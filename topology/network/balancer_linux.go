package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// exitBuffer is large enough that an exit never drops what its reader is late for.
const exitBuffer = 64 << 20

// AddBalancer adds an outside host whose XDP program can send packets back out of Device.
func (n *Network) AddBalancer() (*Host, error) {
	h, err := n.AddOutside(nil)
	if err != nil {
		return nil, err
	}
	// A veth takes what XDP sends only at an end that polls, as one with GRO does.
	return h, n.In(n.core, func() error { return setOffload(h.Peer, unix.ETHTOOL_SGRO, 1) })
}

// Exit returns a non-blocking packet socket that gets every frame that h sends to the bridge.
func (n *Network) Exit(h *Host) (fd int, err error) {
	err = n.In(n.core, func() (err error) {
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return os.NewSyscallError("packet socket", err)
	})
	if err != nil {
		return -1, err
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, exitBuffer),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol(), Ifindex: h.Peer.Attrs().Index}))
	if err != nil {
		return -1, errors.Join(fmt.Errorf("watch a balancer's frames: %w", err), unix.Close(fd))
	}
	return fd, nil
}

// RouteLoadBalancers sends what h has for load balancer addresses by way of via.
func (h *Host) RouteLoadBalancers(via *Host) (err error) {
	for family, addr := range via.Addrs {
		err = errors.Join(err, h.Route(LoadBalancers[family], addr))
	}
	return err
}

// Dial opens a TCP connection from inside the host. Unlike In, it holds up no other caller while it waits.
func (h *Host) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	home, err := netns.GetFromPath("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer func() { _ = home.Close() }()
	runtime.LockOSThread()
	defer func() {
		if netns.Set(home) == nil { // or else the thread ends with its goroutine
			runtime.UnlockOSThread()
		}
	}()
	if err := h.Enter(); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}
