package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	streamEvents = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET
	endEvents    = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR

	// slowAnswer is below TCP's shortest retransmission timeout.
	slowAnswer = 150 * time.Millisecond
	// oneSegment fits every path, so that path MTU discovery never has to send it again.
	oneSegment = 1200

	healthRequest = "GET /healthz HTTP/1.0\r\n\r\n"
)

var errNoRequest = errors.New("not a request")

// stream is either end of a connection.
type stream struct {
	*socket
	in, out []byte
}

// write sends what it can, and keeps the rest for the next call.
func (s *stream) write(data []byte) error {
	if s.out = append(s.out, data...); len(s.out) == 0 {
		return nil
	}
	n, err := send(s.fd, s.out, netip.AddrPort{})
	if errors.Is(err, unix.EAGAIN) {
		return nil
	}
	s.out = append(s.out[:0], s.out[max(n, 0):]...)
	return err
}

// read adds what has arrived to s.in, and returns why nothing more will.
func (s *stream) read(events uint32) error {
	for buffer := s.engine.received; events&(unix.EPOLLIN|endEvents) != 0; {
		n, _, err := receive(s.fd, buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return nil
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		}
		if s.in = append(s.in, buffer[:n]...); n < len(buffer) && events&endEvents == 0 {
			break
		}
	}
	return nil
}

// streamClient is a connection of a flow. It has one probe in flight at most.
type streamClient struct {
	stream
	flow        *Flow
	port        uint16
	seq         int
	established bool
	// broken means that the connection ended between two probes. The next one reports it.
	broken bool
	resent uint32
}

func (c *streamClient) sourcePort() uint16 { return c.port }

func (c *streamClient) timeout() time.Duration {
	switch {
	case !c.established:
		return connectTimeout
	case c.flow.record.HTTP != nil:
		return requestTimeout
	}
	return streamTimeout
}

func (c *streamClient) close(orderly bool) {
	if orderly {
		c.socket.close()
	} else {
		c.reset()
	}
}

func (c *streamClient) send(seq int) {
	if c.seq = seq; c.established {
		c.request()
		return
	}
	err := connect(c.fd, c.flow.record.Addr)
	if errors.Is(err, unix.EINPROGRESS) {
		err = pendingError(c.fd)
	}
	c.socket = c.flow.engine.watch(c.fd, streamEvents, c.handle)
	if errors.Is(err, unix.EADDRNOTAVAIL) {
		c.engine.fail(fmt.Errorf("flow %s: port %d is still in use", c.flow.record.Name, c.port))
	}
	if err != nil {
		c.flow.finish(seq, history.Refused)
	}
}

func (c *streamClient) request() {
	payload := []byte(healthRequest)
	if c.flow.record.To.Via != timeline.HealthCheck {
		payload = c.flow.payload(c.seq)
	}
	if c.flow.record.HTTP != nil {
		payload = c.flow.httpRequest(payload)
	}
	if c.broken || c.write(payload) != nil {
		c.flow.finish(c.seq, history.Reset)
	}
}

func (c *streamClient) handle(events uint32) {
	if !c.established {
		if events&(unix.EPOLLERR|unix.EPOLLHUP) != 0 {
			c.flow.finish(c.seq, history.Refused)
			return
		}
		c.established = true
		if c.request(); c.closed() {
			return
		}
	}
	err := errors.Join(c.write(nil), c.read(events))
	switch {
	case c.flow.record.To.Via == timeline.HealthCheck:
		c.readStatus()
	case c.flow.record.HTTP != nil:
		c.readResponse()
	default:
		c.readAnswer()
	}
	if err != nil {
		c.broken = true
		c.flow.finish(c.seq, history.Reset)
	}
}

func (c *streamClient) readAnswer() {
	payload := nextMessage(c.in)
	if payload == nil {
		return
	}
	p := &c.flow.record.Probes[c.seq]
	p.Retransmitted = p.Retransmitted || c.engine.now()-p.Sent > slowAnswer && c.lostSegment()
	if m, ok := decode(payload); !ok || m.flow != c.flow.number || m.seq != c.seq || len(payload) < len(c.in) {
		p.Corrupt = true
		c.flow.finish(c.seq, history.Answered)
		c.flow.drop(c, false)
		return
	}
	c.flow.answered(payload, c.flow.record.Addr)
	c.in = c.in[:0]
}

func (c *streamClient) readStatus() {
	line, _, whole := bytes.Cut(c.in, []byte("\n"))
	if !whole {
		return
	}
	p := &c.flow.record.Probes[c.seq]
	var version string
	_, _ = fmt.Sscanf(string(line), "HTTP/%s %d", &version, &p.Status) // what is no HTTP has the status 0
	c.flow.finish(c.seq, history.Answered)
}

func (b *Backend) serveStreams(listener int, protocol timeline.Protocol, at netip.AddrPort) {
	b.sockets[b.engine.watch(listener, unix.EPOLLIN, func(uint32) {
		// All that wait are taken, or connections would queue up faster than a busy loop turns.
		for range unix.SOMAXCONN {
			// With none waiting, SCTP's accept sleeps for a tick even on a socket that must not block, and a signal makes it fail.
			if protocol == timeline.SCTP && !readable(listener) {
				return
			}
			switch fd, from, err := accept(listener); {
			case err == nil:
				b.serveStream(fd, protocol, at, from)
			case errors.Is(err, unix.EAGAIN):
				return
			case !errors.Is(err, unix.ECONNABORTED):
				b.engine.fail(os.NewSyscallError("accept", err))
				return
			}
		}
	})] = true
}

func (b *Backend) serveStream(fd int, protocol timeline.Protocol, at, from netip.AddrPort) {
	s := &stream{}
	s.socket = b.engine.watch(fd, streamEvents, func(events uint32) {
		err := errors.Join(s.write(nil), s.read(events))
		take := func(payload []byte) bool { return b.take(payload, protocol, at, from) }
		err = errors.Join(err, s.answerRequests(take))
		for payload := nextMessage(s.in); payload != nil && !isRequest(s.in); payload = nextMessage(s.in) {
			if !take(payload) {
				err = errNoRequest
				break
			}
			err = errors.Join(err, s.write(payload))
			s.in = append(s.in[:0], s.in[len(payload):]...)
		}
		if err != nil {
			s.close()
			delete(b.sockets, s.socket)
		}
	})
	b.sockets[s.socket] = true
}
