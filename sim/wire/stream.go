package wire

import "net/netip"

// Handler is told what happens on a stream, until that ends or is closed.
type Handler interface {
	// Opened is for the side that dialed.
	Opened()
	Received(data []byte)
	// Ended means a reset or the peer's close or, before Opened, a refusal.
	Ended()
}

type state uint8

const (
	dialing state = iota
	open
	// closing has sent its FIN, and closed is forgotten.
	closing
	closed
)

// Stream is one end of a TCP connection or an SCTP association.
type Stream struct {
	Protocol      Protocol
	Local, Remote netip.AddrPort
	// Options adds IP options.
	Options bool

	host    *Host
	handler Handler
	state   state
	// sent and received are the next sequence numbers.
	sent, received uint32
	peerClosed     bool
}

func (s *Stream) connection() connection { return connection{s.Protocol, s.Local, s.Remote} }

// Connected reports whether the host has a stream with the same addresses.
func (h *Host) Connected(s *Stream) bool { return h.streams[s.connection()] != nil }

// Dial opens the stream, in place of any with the same addresses.
func (h *Host) Dial(s *Stream, handler Handler) {
	h.adopt(s, handler)
	s.send(syn, nil)
}

func (h *Host) adopt(s *Stream, handler Handler) {
	h.network.counter++
	s.host, s.handler, s.sent = h, handler, h.network.counter*0x9e3779b1
	h.streams[s.connection()] = s
}

func (s *Stream) send(f flags, data []byte) {
	d := segment{f, s.sent, s.received, data}.encode(s.connection())
	s.sent += uint32(len(data))
	if f&(syn|fin) != 0 {
		s.sent++
	}
	d.options = s.Options
	s.host.send(d)
}

// Write sends data on an open stream.
func (s *Stream) Write(data []byte) {
	for len(data) > 0 && s.state == open {
		n := min(len(data), maxData)
		s.send(ack, data[:n])
		data = data[n:]
	}
}

// CloseWrite ends the sending side of an open stream.
func (s *Stream) CloseWrite() {
	if s.state == open {
		s.state = closing
		s.send(fin|ack, nil)
	}
}

// Close ends the stream in order, if it is open.
func (s *Stream) Close() {
	s.handler = nil
	switch s.state {
	case dialing:
		s.end()
	case open:
		s.CloseWrite()
	case closing, closed:
	}
}

// Reset ends the stream by force.
func (s *Stream) Reset() {
	if s.state == open {
		s.send(rst|ack, nil)
	}
	s.handler = nil
	s.end()
}

func (s *Stream) end() {
	if s.state == closed {
		return
	}
	s.state = closed
	delete(s.host.streams, s.connection())
	if s.handler != nil {
		s.handler.Ended()
	}
}

func (h *Host) receiveSegment(d *datagram) {
	in, ok := decodeSegment(d)
	if !ok {
		return
	}
	remote, local := d.ends()
	c := connection{d.protocol, local, remote}
	s := h.streams[c]
	// As in TIME_WAIT, a new connection takes the place of one that is ending.
	if s != nil && s.state == closing && in.flags == syn {
		s.end()
		s = nil
	}
	switch {
	case s != nil:
		s.receive(in)
	case in.flags&rst != 0:
	case in.flags != syn || !h.accept(c, in):
		h.send(segment{flags: rst | ack, seq: in.ack, ack: in.seq + 1}.encode(c))
	}
}

func (h *Host) accept(c connection, in segment) bool {
	s := &Stream{Protocol: c.protocol, Local: c.local, Remote: c.remote, state: open, received: in.seq + 1}
	for _, server := range h.servers {
		if handler := server.Accept(s); handler != nil {
			h.adopt(s, handler)
			s.send(syn|ack, nil)
			return true
		}
	}
	return false
}

func (s *Stream) receive(in segment) {
	switch {
	case in.flags&rst != 0:
		s.end()
	case s.state == dialing && in.flags == syn|ack && in.ack == s.sent:
		// The first data acknowledges this.
		s.state, s.received = open, in.seq+1
		s.handler.Opened()
	case s.state == dialing:
		// The peer still has an older connection with these addresses.
		s.host.send(segment{flags: rst, seq: in.ack}.encode(s.connection()))
	case in.flags&syn != 0:
		s.send(ack, nil)
	case in.seq != s.received:
	case in.flags&fin != 0:
		s.receiveClose()
	case len(in.data) > 0:
		s.received += uint32(len(in.data))
		if s.handler != nil {
			s.handler.Received(in.data)
		}
	case s.peerClosed:
		s.end()
	}
}

func (s *Stream) receiveClose() {
	s.received++
	if s.state == closing {
		s.send(ack, nil)
		s.end()
		return
	}
	s.peerClosed = true
	s.handler.Ended() // which may still write
	s.Close()
}
