package sockets

import (
	"time"

	"golang.org/x/sys/unix"
)

// Retransmitted implements traffic.Retransmitter.
func (s *stream) Retransmitted(spurious func()) bool {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Total_retrans <= info.Dsack_dups+s.resent {
		return false
	}
	unexplained := info.Total_retrans - info.Dsack_dups - s.resent
	s.resent += unexplained
	// The flow may be done with the connection as soon as it has the answer.
	if fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		r := &retransmission{stream: s, fd: fd, unexplained: unexplained, duplicates: info.Dsack_dups + unexplained, since: s.loop.uptime, spurious: spurious}
		s.loop.At(s.loop.now(), r.check)
	}
	return true
}

// retransmission is one that may yet prove spurious. If the first copy was only slow, the answer overtakes the second
// copy, and the peer's duplicate SACK comes later.
type retransmission struct {
	stream *stream
	fd     int
	// The unexplained copies were spurious once the peer has reported so many duplicates.
	unexplained, duplicates uint32
	since                   time.Duration
	spurious                func()
}

func (r *retransmission) check() {
	l := r.stream.loop
	switch info, err := unix.GetsockoptTCPInfo(r.fd, unix.IPPROTO_TCP, unix.TCP_INFO); {
	case err != nil:
	case info.Dsack_dups >= r.duplicates && info.Total_retrans-info.Dsack_dups+r.unexplained <= r.stream.resent:
		r.stream.resent -= r.unexplained
		r.spurious()
	case l.uptime-r.since < tuning.Datagram.Lost:
		l.At(l.now(), r.check)
		return
	}
	_ = unix.Close(r.fd)
}
