package sockets

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	streamEvents = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET
	endEvents    = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
)

// stream is either end of a connection of the kernel's.
type stream struct {
	socket
	peer      netip.AddrPort
	handler   traffic.Handler
	connected bool
	// out is what the kernel has not taken yet.
	out []byte
	// finishing means that its sending side is to be closed once that is empty.
	finishing bool
	// resent counts the retransmissions that have been reported.
	resent uint32
}

func (s *stream) Connect() {
	if s.closed {
		return
	}
	err := connect(s.fd, s.peer)
	if errors.Is(err, unix.EINPROGRESS) {
		err = pendingError(s.fd)
	}
	s.watch(streamEvents, s.handle)
	if errors.Is(err, unix.EADDRNOTAVAIL) {
		s.loop.Engine.Fail(fmt.Errorf("connect to %s: the source port is still in use", s.peer))
	}
	if err != nil {
		s.handler.Refused()
	}
}

// Write sends what it can, and keeps the rest for the next call.
func (s *stream) Write(data []byte) {
	s.out = append(s.out, data...)
	if s.closed || len(s.out) == 0 {
		return
	}
	n, err := send(s.fd, s.out, netip.AddrPort{})
	if n == len(s.out) {
		s.out = s.out[:0]
	} else {
		s.out = s.out[max(n, 0):]
	}
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		s.handler.Ended()
	} else if s.finishing {
		s.CloseWrite()
	}
}

// Numbers implements traffic.Numbered. The kernel tells them only of a socket that is in repair mode.
func (s *stream) Numbers() (next, expected uint32, err error) {
	if s.closed {
		return 0, 0, os.ErrClosed
	}
	const receiveQueue, sendQueue = 1, 2
	err = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_REPAIR, unix.TCP_REPAIR_ON)
	read := func(queue int) uint32 {
		chooseErr := unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_REPAIR_QUEUE, queue)
		number, readErr := unix.GetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_QUEUE_SEQ)
		err = errors.Join(err, chooseErr, readErr)
		return uint32(number)
	}
	next, expected = read(sendQueue), read(receiveQueue)
	return next, expected, errors.Join(err, unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_REPAIR, unix.TCP_REPAIR_OFF_NO_WP))
}

func (s *stream) CloseWrite() {
	if s.finishing = true; !s.closed && len(s.out) == 0 {
		_ = unix.Shutdown(s.fd, unix.SHUT_WR) // a reset shows at the next read
	}
}

func (s *stream) handle(events uint32) {
	switch {
	case s.connected:
		s.Write(nil)
	case events&(unix.EPOLLERR|unix.EPOLLHUP) != 0:
		s.handler.Refused()
		return
	default:
		s.connected = true
		s.handler.Connected()
	}
	for buffer := s.loop.received; events&(unix.EPOLLIN|endEvents) != 0 && !s.closed; {
		n, _, err := receive(s.fd, buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return
		case err != nil || n == 0:
			s.handler.Ended()
			return
		}
		s.handler.Received(buffer[:n], s.peer)
		if n < len(buffer) && events&endEvents == 0 {
			return
		}
	}
}

// acceptStreams takes all that wait, or connections would queue up faster than a busy loop turns.
func (s *socket) acceptStreams(protocol timeline.Protocol, server traffic.Server) {
	for range unix.SOMAXCONN {
		// With none waiting, SCTP's accept sleeps for a tick even on a socket that must not block, and a signal makes it fail.
		if protocol == timeline.SCTP && !readable(s.fd) {
			return
		}
		switch fd, from, err := accept(s.fd); {
		case err == nil:
			accepted := &stream{socket: socket{loop: s.loop, fd: fd}, peer: from, connected: true}
			accepted.handler = server.Accept(accepted, from)
			accepted.watch(streamEvents, accepted.handle)
		case errors.Is(err, unix.EAGAIN):
			return
		case !errors.Is(err, unix.ECONNABORTED):
			s.loop.Engine.Fail(os.NewSyscallError("accept", err))
			return
		}
	}
}
