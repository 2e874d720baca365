package sockets

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
)

// receiveBuffer is large enough that a backend never drops what the loop is late to read.
const receiveBuffer = 16 << 20

func domainOf(addr netip.Addr) int {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// newSocket must run inside the host.
func newSocket(addr netip.Addr, protocol timeline.Protocol) (int, error) {
	kind, number := unix.SOCK_STREAM, 0
	switch protocol {
	case timeline.UDP:
		kind = unix.SOCK_DGRAM
	case timeline.SCTP:
		number = unix.IPPROTO_SCTP
	case timeline.TCP:
	}
	fd, err := unix.Socket(domainOf(addr), kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, number)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	switch {
	case protocol == timeline.TCP:
		err = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	case protocol == timeline.UDP && addr.Is4():
		// Routers may fragment these, so that a narrow hop costs no datagram.
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DONT)
	}
	if err == nil && protocol == timeline.UDP {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, receiveBuffer)
	}
	if err != nil {
		return -1, errors.Join(os.NewSyscallError("setsockopt", err), unix.Close(fd))
	}
	return fd, nil
}

// configure sets a client's options.
func configure(fd int, s traffic.Socket) (err error) {
	if s.ReusePort {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	if s.ShortLived && s.Protocol == timeline.TCP {
		err = errors.Join(err, delayAcknowledgements(fd))
	}
	if s.NoChecksum {
		err = errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NO_CHECK, 1))
	}
	const noOperations, padding = "\x01\x01\x01\x01\x01\x01\x01\x00", "\x00\x00\x01\x04\x00\x00\x00\x00"
	switch {
	case !s.Options:
	case s.Local.Addr().Is4():
		err = errors.Join(err, unix.SetsockoptString(fd, unix.IPPROTO_IP, unix.IP_OPTIONS, noOperations))
	default:
		err = errors.Join(err, unix.SetsockoptString(fd, unix.IPPROTO_IPV6, unix.IPV6_HOPOPTS, padding),
			unix.SetsockoptString(fd, unix.IPPROTO_IPV6, unix.IPV6_DSTOPTS, padding))
	}
	if err != nil {
		return fmt.Errorf("set socket options: %w", err)
	}
	return nil
}

// delayAcknowledgements lets them ride on the data that follows at once, which saves a third of a short connection's packets.
func delayAcknowledgements(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 0)
}

// disconnect aborts a connection now. Closing would wait for every copy of the descriptor.
func disconnect(fd int) error {
	err := unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere)); errno != 0 {
		return errors.Join(err, errno)
	}
	return err
}
