package sockets

import (
	"encoding/binary"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The loop makes its system calls behind the Go scheduler's back. A send carries its packet through the whole
// network before it returns, which the scheduler takes for blocking: it would poll, and pass the processor around.
// No call but the wait for events can block, and the scheduler's signal ends that one.

func result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

func failure(_, _ uintptr, errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

// address has room for a socket address of either family.
type address struct {
	raw  [unix.SizeofSockaddrInet6]byte
	size uint32
}

const portAt, ipv4At, ipv6At = 2, 4, 8

// addressOf gives no address for the zero value.
func addressOf(a netip.AddrPort) (to address) {
	switch ip := a.Addr(); {
	case ip.Is4():
		to.size, *(*[4]byte)(to.raw[ipv4At:]) = unix.SizeofSockaddrInet4, ip.As4()
	case ip.Is6():
		to.size, *(*[16]byte)(to.raw[ipv6At:]) = unix.SizeofSockaddrInet6, ip.As16()
	}
	binary.NativeEndian.PutUint16(to.raw[:], uint16(domainOf(a.Addr())))
	binary.BigEndian.PutUint16(to.raw[portAt:], a.Port())
	return to
}

func (a *address) addrPort() netip.AddrPort {
	port := binary.BigEndian.Uint16(a.raw[portAt:])
	switch binary.NativeEndian.Uint16(a.raw[:]) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a.raw[ipv4At:])), port)
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a.raw[ipv6At:])), port)
	}
	return netip.AddrPort{}
}

func bind(fd int, at netip.AddrPort) error {
	a := addressOf(at)
	return failure(unix.RawSyscall(unix.SYS_BIND, uintptr(fd), uintptr(unsafe.Pointer(&a.raw)), uintptr(a.size)))
}

func connect(fd int, to netip.AddrPort) error {
	a := addressOf(to)
	return failure(unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&a.raw)), uintptr(a.size)))
}

func accept(listener int) (int, netip.AddrPort, error) {
	a := address{size: unix.SizeofSockaddrInet6}
	fd, err := result(unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener),
		uintptr(unsafe.Pointer(&a.raw)), uintptr(unsafe.Pointer(&a.size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0))
	return fd, a.addrPort(), err
}

// readable does not wait.
func readable(fd int) bool {
	query, timeout := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
	n, _ := result(unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&query)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0))
	return n > 0 // only a signal makes it fail, and only if there is nothing to read
}

// send sends to the socket's peer if to is the zero value.
func send(fd int, data []byte, to netip.AddrPort) (int, error) {
	a := addressOf(to)
	name := &a.raw
	if a.size == 0 {
		name = nil
	}
	return result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)),
		unix.MSG_NOSIGNAL, uintptr(unsafe.Pointer(name)), uintptr(a.size)))
}

func receive(fd int, buffer []byte) (int, netip.AddrPort, error) {
	a := address{size: unix.SizeofSockaddrInet6}
	n, err := result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)),
		unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&a.raw)), uintptr(unsafe.Pointer(&a.size))))
	return n, a.addrPort(), err
}

// closeSocket is not for packet sockets, whose closing blocks.
func closeSocket(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

// pendingError takes the socket's error. That includes an ICMP error which came
// while the socket was busy, and which TCP would otherwise hold for a second.
func pendingError(fd int) error {
	var errno int32
	size := uint32(unsafe.Sizeof(errno))
	err := failure(unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_ERROR,
		uintptr(unsafe.Pointer(&errno)), uintptr(unsafe.Pointer(&size)), 0))
	if err == nil && errno != 0 {
		return unix.Errno(errno)
	}
	return err
}

// awaitEvents keeps the goroutine's processor meanwhile, unless the loop is idle.
func awaitEvents(poll int, events []unix.EpollEvent, atMost time.Duration, idle bool) (int, error) {
	if idle {
		return unix.EpollWait(poll, events, int(longestTurn.Milliseconds()/4))
	}
	timeout := unix.NsecToTimespec(int64(atMost))
	return result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT2, uintptr(poll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)),
		uintptr(unsafe.Pointer(&timeout)), 0, 0))
}
