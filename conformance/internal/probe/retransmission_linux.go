package probe

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// recount is the time between two looks at a connection whose retransmission may yet prove needless.
const recount = 5 * time.Millisecond

// lostSegment reports whether TCP has sent something again, since the last call, that the peer did not have already.
func (c *streamClient) lostSegment() bool {
	if slices.ContainsFunc(c.flow.record.Sizes, func(size int) bool { return size > oneSegment }) {
		return false
	}
	info, err := unix.GetsockoptTCPInfo(c.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Total_retrans <= info.Dsack_dups+c.resent {
		return false
	}
	unexplained := info.Total_retrans - info.Dsack_dups - c.resent
	c.resent += unexplained
	// The flow may be done with the connection as soon as it has the answer.
	if fd, err := unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		d := &doubt{client: c, fd: fd, seq: c.seq, unexplained: unexplained, duplicates: info.Dsack_dups + unexplained, since: c.engine.age}
		time.AfterFunc(recount, d.look)
	}
	return true
}

// doubt is a probe that was answered after a retransmission. If its first copy was only slow, the answer
// overtakes the second copy, and the peer's word that it had both comes later.
type doubt struct {
	client  *streamClient
	fd, seq int
	// The probe is cleared of its unexplained copies once the peer has reported so many duplicates.
	unexplained, duplicates uint32
	since                   time.Duration
}

func (d *doubt) look() {
	f := d.client.flow
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	switch info, err := unix.GetsockoptTCPInfo(d.fd, unix.IPPROTO_TCP, unix.TCP_INFO); {
	case err != nil || f.closed:
	case info.Dsack_dups >= d.duplicates && info.Total_retrans-info.Dsack_dups+d.unexplained <= d.client.resent:
		f.record.Probes[d.seq].Retransmitted = false
		d.client.resent -= d.unexplained
	case f.engine.age-d.since < datagramTimeout:
		time.AfterFunc(recount, d.look)
		return
	}
	_ = unix.Close(d.fd)
}
