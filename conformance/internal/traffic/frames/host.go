package frames

import (
	"net/netip"

	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
)

// Host implements traffic.Host.
type Host struct{ *wire.Host }

func wireProtocol(p timeline.Protocol) wire.Protocol {
	switch p {
	case timeline.UDP:
		return wire.UDP
	case timeline.SCTP:
		return wire.SCTP
	default:
		return wire.TCP
	}
}

// Bind implements traffic.Host.
func (h Host) Bind(s traffic.Socket, handler traffic.Handler) (traffic.Conn, error) {
	if s.Protocol != timeline.UDP {
		c := &stream{host: h.Host, handler: handler}
		c.Stream = &wire.Stream{Protocol: wireProtocol(s.Protocol), Local: s.Local, Remote: s.Remote, Options: s.Options}
		if h.Connected(c.Stream) {
			return nil, traffic.ErrPortInUse
		}
		return c, nil
	}
	c := &datagramClient{to: s.Remote, handler: handler}
	c.Socket = wire.Socket{Local: s.Local, Options: s.Options, NoChecksum: s.NoChecksum, Handler: handler}
	if !s.Unconnected {
		c.Remote = s.Remote
	}
	if !h.Host.Bind(&c.Socket) {
		return nil, traffic.ErrPortInUse
	}
	return c, nil
}

// Listen implements traffic.Host.
func (h Host) Listen(protocol timeline.Protocol, at netip.AddrPort, server traffic.Server) (stop func(), err error) {
	l := &listener{protocol: wireProtocol(protocol), at: at, server: server}
	h.Serve(l)
	return func() { h.Unserve(l) }, nil
}

type datagramClient struct {
	wire.Socket
	to      netip.AddrPort
	handler traffic.Handler
}

func (c *datagramClient) Connect()          { c.handler.Connected() }
func (c *datagramClient) Write(data []byte) { c.Send(c.to, data) }
func (*datagramClient) CloseWrite()         {}
func (c *datagramClient) Reset()            { c.Close() }

// stream is a traffic.Conn, and the wire.Handler of its stream.
type stream struct {
	*wire.Stream
	host      *wire.Host
	handler   traffic.Handler
	connected bool
}

func (s *stream) Connect()             { s.host.Dial(s.Stream, s) }
func (s *stream) Received(data []byte) { s.handler.Received(data, s.Remote) }

func (s *stream) Opened() {
	s.connected = true
	s.handler.Connected()
}

func (s *stream) Ended() {
	if s.connected {
		s.handler.Ended()
	} else {
		s.handler.Refused()
	}
}

// listener implements wire.Server.
type listener struct {
	protocol wire.Protocol
	at       netip.AddrPort
	server   traffic.Server
}

func (l *listener) Accept(accepted *wire.Stream) wire.Handler {
	if accepted.Protocol != l.protocol || accepted.Local != l.at {
		return nil
	}
	s := &stream{Stream: accepted, connected: true}
	s.handler = l.server.Accept(s, accepted.Remote)
	return s
}

func (l *listener) Datagram(at, from netip.AddrPort, payload []byte) (answer []byte, listens bool) {
	if l.protocol != wire.UDP || at != l.at {
		return nil, false
	}
	return l.server.Answer(payload, from), true
}
