package sockets

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/traffic"
)

// readsPerTurn keeps one busy socket from starving the others.
const readsPerTurn = 64

// datagramClient is a client's UDP socket.
type datagramClient struct {
	socket
	handler traffic.Handler
	// One of these is the zero value: the socket is connected to peer, or else names sendTo in each call.
	peer, sendTo netip.AddrPort
}

func newDatagramClient(s socket, spec traffic.Socket, handler traffic.Handler) *datagramClient {
	c := &datagramClient{socket: s, handler: handler, peer: spec.Remote}
	if spec.Unconnected {
		c.peer, c.sendTo = netip.AddrPort{}, spec.Remote
	}
	c.watch(unix.EPOLLIN, c.read)
	return c
}

func (c *datagramClient) Reset()    { c.Close() }
func (*datagramClient) CloseWrite() {}

func (c *datagramClient) Connect() {
	switch {
	case c.closed:
	case c.peer.IsValid() && connect(c.fd, c.peer) != nil:
		c.handler.Refused()
	default:
		c.handler.Connected()
	}
}

func (c *datagramClient) Write(data []byte) {
	if c.closed {
		return
	}
	if _, err := send(c.fd, data, c.sendTo); err != nil {
		c.failed(err)
	}
}

func (c *datagramClient) read(uint32) {
	buffer := c.loop.received
	for i := 0; i < readsPerTurn && !c.closed; i++ {
		n, from, err := receive(c.fd, buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return
		case err != nil:
			c.failed(err)
		default:
			c.handler.Received(buffer[:n], from)
		}
	}
}

func (c *datagramClient) failed(err error) {
	// These follow when a socket-level balancer has destroyed the socket.
	if errors.Is(err, unix.ECONNABORTED) || errors.Is(err, unix.EDESTADDRREQ) {
		c.handler.Ended()
	} else {
		c.handler.Refused()
	}
}

func (s *socket) answerDatagrams(server traffic.Server) {
	buffer := s.loop.received
	for range readsPerTurn {
		n, from, err := receive(s.fd, buffer)
		if err != nil {
			return
		}
		if answer := server.Answer(buffer[:n], from); answer != nil {
			_, _ = send(s.fd, answer, from) // the client sees a failure as a lost answer
		}
	}
}
