package cni

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

func peerUser(conn net.Conn) (user int, err error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	failed := raw.Control(func(fd uintptr) {
		var peer *unix.Ucred
		if peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			user = int(peer.Uid)
		}
	})
	return user, errors.Join(failed, err)
}
