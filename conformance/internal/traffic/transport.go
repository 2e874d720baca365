// Package traffic sends numbered probes, answers them as backends, and records what became of each. It has the state
// machine of a flow and the payload. A [Transport] and its [Host]s supply time and sockets: the package sockets has
// real ones, and the package frames simulated ones.
package traffic

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Transport is the time in which an engine runs. It holds its lock whenever it calls a function, a [Handler] or a
// [Server] of the engine's, and the engine holds it whenever it calls the transport, a [Host] or a [Conn].
type Transport interface {
	sync.Locker
	Now() history.Time
	// Uptime is the time for which the transport has really run. Timeouts count in it, so that a stalled machine loses no probe.
	Uptime() time.Duration
	// At calls the function once, no earlier than the time, and never before At has returned.
	At(history.Time, func())
	// Flush reports to [Engine.Forwarded] the frames that have left a load balancer, if it has not yet.
	Flush()
}

// Tuning fits an engine to its transport.
type Tuning struct {
	// Tick is the grain of [Transport.At], or zero if that is exact.
	Tick time.Duration
	// Latency is the least time that a packet takes.
	Latency time.Duration
	// A probe waits for a TCP handshake, for an answer over TCP, for an HTTP response, or for any packet of UDP or SCTP.
	Connect, Stream, HTTP, Datagram Patience
	// CloseEvery says that one in so many short connections is closed in order. The others are reset, which takes fewer packets.
	CloseEvery int
}

// Patience is how long a probe may stay unanswered.
type Patience struct {
	// Overdue decides only when the runner may go on, never a verdict.
	Overdue time.Duration
	Lost    time.Duration
}

// ErrPortInUse is the error of [Host.Bind] for a port that another socket has.
var ErrPortInUse = errors.New("the source port is in use")

// Host is a node, a pod or an outside host, as a place for sockets.
type Host interface {
	// NextPort returns a source port that the host has not used lately, so that no state of an earlier connection
	// decides where a new one goes.
	NextPort() uint16
	// Bind opens a client's socket, which sends nothing yet.
	Bind(Socket, Handler) (Conn, error)
	// Listen serves a port until stop is called. Connections that were accepted outlast it.
	Listen(protocol timeline.Protocol, at netip.AddrPort, server Server) (stop func(), err error)
	// Inject puts an IP packet on the host's link as it is.
	Inject(packet []byte) error
}

// Socket describes a client's socket.
type Socket struct {
	Protocol      timeline.Protocol
	Local, Remote netip.AddrPort
	// Unconnected is for a UDP socket that takes datagrams from anywhere, and learns of no refusal.
	Unconnected bool
	// ReusePort means that the port is bound again and again, and ShortLived that the socket carries one probe.
	ReusePort, ShortLived bool
	// NoChecksum and Options are as in a [timeline.Flow].
	NoChecksum, Options bool
}

// Conn is either end of a connection, or a client's UDP socket. Its methods may call its handler before they return.
// After Close or Reset they do nothing, and the handler is not called again.
type Conn interface {
	// Connect leads to Connected or Refused, or to silence.
	Connect()
	// Write does not keep the data.
	Write(data []byte)
	// CloseWrite ends a connection's sending side, after what has been written.
	CloseWrite()
	Close()
	// Reset closes at once, and leaves no state behind.
	Reset()
}

// Retransmitter is a Conn that sends lost segments again, and so would hide their loss.
type Retransmitter interface {
	// Retransmitted reports whether it has, since the last call, sent something again that the peer is not known to
	// have had already. It calls spurious if it later learns that the peer had.
	Retransmitted(spurious func()) bool
}

// Numbered is a Conn of TCP that knows its sequence numbers.
type Numbered interface {
	// Numbers returns the next that it will send, and the next that it expects.
	Numbers() (next, expected uint32, err error)
}

// Handler is told what happens on a Conn.
type Handler interface {
	Connected()
	// Received lends a datagram, or the next bytes of a stream. The handler may change them.
	Received(data []byte, from netip.AddrPort)
	// Refused means a reset or an ICMP error in place of a connection, or of an answer to a datagram.
	Refused()
	// Ended means that the connection has been reset or closed by somebody else. A last Write may still be delivered.
	Ended()
}

// Server is what listens on one port.
type Server interface {
	// Accept returns the handler of a new connection.
	Accept(conn Conn, from netip.AddrPort) Handler
	// Answer takes a datagram, and returns the one to send back, or nil.
	Answer(datagram []byte, from netip.AddrPort) []byte
	// Bound lends a UDP port's way to send a datagram unasked, on a transport that has one.
	Bound(send func(datagram []byte, to netip.AddrPort))
}
