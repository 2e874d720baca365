package probe

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// readsPerTurn keeps one busy socket from starving the others.
const readsPerTurn = 64

// datagramClient is a UDP socket of a flow.
type datagramClient struct {
	*socket
	flow      *Flow
	port      uint16
	connected bool
}

func (f *Flow) datagrams(fd int, port uint16) *datagramClient {
	c := &datagramClient{flow: f, port: port}
	c.socket = f.engine.watch(fd, unix.EPOLLIN, c.read)
	return c
}

func (c *datagramClient) sourcePort() uint16     { return c.port }
func (c *datagramClient) timeout() time.Duration { return datagramTimeout }
func (c *datagramClient) close(bool)             { c.socket.close() }

func (c *datagramClient) send(seq int) {
	f := c.flow
	to := f.record.Addr
	if mode := f.record.Mode; mode == timeline.Held || mode == timeline.New {
		if !c.connected && connect(c.fd, to) != nil {
			f.finish(seq, history.Refused)
			return
		}
		c.connected, to = true, netip.AddrPort{}
	}
	if _, err := send(c.fd, f.payload(seq), to); err != nil {
		c.failed(seq, err)
	}
}

func (c *datagramClient) read(uint32) {
	f, buffer := c.flow, c.engine.received
	for i := 0; i < readsPerTurn && !c.closed(); i++ {
		n, from, err := receive(c.fd, buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return
		case err != nil:
			c.failed(c.newest(), err)
		default:
			f.answered(buffer[:n], from)
		}
	}
}

// newest returns the socket's last probe in flight, which is the one that an error is about, or -1.
func (c *datagramClient) newest() int {
	for _, fl := range slices.Backward(c.flow.flights) {
		if fl.via == c {
			return fl.seq
		}
	}
	return -1
}

func (c *datagramClient) failed(seq int, err error) {
	outcome := history.Refused
	// A socket-level balancer ends a socket whose backend has gone, for the client to open another.
	if errors.Is(err, unix.ECONNABORTED) || errors.Is(err, unix.EDESTADDRREQ) {
		outcome = history.Reset
		c.flow.drop(c, false)
	}
	if seq >= 0 {
		c.flow.finish(seq, outcome)
	}
}

func (b *Backend) serveDatagrams(fd int, at netip.AddrPort) {
	buffer := b.engine.received
	b.sockets[b.engine.watch(fd, unix.EPOLLIN, func(uint32) {
		for range readsPerTurn {
			n, from, err := receive(fd, buffer)
			if err != nil {
				return
			}
			if b.take(buffer[:n], timeline.UDP, at, from) {
				_, _ = send(fd, buffer[:n], from) // the client sees a failure as a lost answer
			}
		}
	})] = true
}
