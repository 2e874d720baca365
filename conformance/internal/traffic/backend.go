package traffic

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Backend answers probes as one pod.
type Backend struct {
	engine *Engine
	host   Host
	pod    string
	stops  []func()
	// sessions are oldest first.
	sessions []*session
}

// Serve makes a backend that listens on each of the ports at each of the addresses.
func (e *Engine) Serve(on Host, pod string, addrs []netip.Addr, ports []timeline.Port) (*Backend, error) {
	e.transport.Lock()
	defer e.transport.Unlock()
	b := &Backend{engine: e, host: on, pod: pod}
	for _, addr := range addrs {
		for _, port := range ports {
			l := &listener{backend: b, protocol: port.Protocol, at: netip.AddrPortFrom(addr, port.Port)}
			stop, err := on.Listen(l.protocol, l.at, l)
			if err != nil {
				b.close()
				return nil, fmt.Errorf("pod %s cannot listen on %s/%s: %w", pod, l.at, l.protocol, err)
			}
			b.stops = append(b.stops, stop)
		}
	}
	return b, nil
}

// Close resets the backend's connections, and makes it refuse whatever comes next.
func (b *Backend) Close() {
	b.engine.transport.Lock()
	defer b.engine.transport.Unlock()
	b.close()
}

func (b *Backend) close() {
	for _, stop := range b.stops {
		stop()
	}
	for _, s := range b.sessions {
		s.conn.Reset()
	}
	b.stops, b.sessions = nil, nil
}

// listener is the Server of one of a backend's ports.
type listener struct {
	backend  *Backend
	protocol timeline.Protocol
	at       netip.AddrPort
	// send is nil unless it can send a datagram unasked.
	send func(datagram []byte, to netip.AddrPort)
}

func (l *listener) Bound(send func([]byte, netip.AddrPort)) { l.send = send }

// Answer records a payload's arrival. If an answer is due, it makes the payload into that.
func (l *listener) Answer(payload []byte, from netip.AddrPort) []byte {
	e := l.backend.engine
	m, ok := decode(payload)
	f := e.flowOf(m)
	if !ok || m.kind == answer || f == nil {
		return nil
	}
	if !f.closed {
		p := &f.record.Probes[m.seq]
		p.Arrivals = append(p.Arrivals, history.Arrival{At: e.transport.Now(), Pod: l.backend.pod, Protocol: l.protocol, Backend: l.at, Source: from})
		p.Corrupt = p.Corrupt || !m.intact
	}
	if f.record.ServerFirst && l.send != nil {
		f.speak = func(datagram []byte) { l.send(datagram, from) }
	}
	if !f.record.Answered() {
		f.finish(m.seq, history.Answered)
		return nil
	}
	if m.intact {
		turnAround(payload, l.protocol, l.at, from)
	}
	return payload
}

func (l *listener) Accept(conn Conn, from netip.AddrPort) Handler {
	s := &session{listener: l, conn: conn, from: from}
	l.backend.sessions = append(l.backend.sessions, s)
	return &greeter{Handler: s, session: s}
}

// greeter puts a tunnel in front of a session whose client begins with TLS.
type greeter struct {
	Handler
	// session is nil once anything has arrived.
	session *session
}

func (g *greeter) Received(data []byte, from netip.AddrPort) {
	if s := g.session; s != nil && len(data) > 0 && data[0] == handshakeRecord {
		config, err := backendTLS()
		s.listener.backend.engine.Fail(err)
		t := acceptTLS(config, s.conn, s)
		g.Handler, s.conn = t, t
	}
	g.session = nil
	g.Handler.Received(data, from)
}

// session is the Handler of a connection that a backend has accepted. It takes probes bare or in HTTP requests, and either within TLS.
type session struct {
	listener *listener
	conn     Conn
	from     netip.AddrPort
	in       Backlog
	// owed is the answer to a client that is about to close its sending side.
	owed []byte
	// flow and seq are those of its last bare probe.
	flow *Flow
	seq  int
}

func (*session) Connected() {}
func (s *session) Refused() { s.Ended() }

func (s *session) Received(data []byte, _ netip.AddrPort) { s.in.Read(data, s.serve) }

func (s *session) serve(stream []byte) (used int) {
	payload := NextPayload(stream)
	used = len(payload)
	inHTTP := stream[0] == http.MethodPost[0]
	switch {
	case inHTTP:
		var err error
		_, payload, used, err = NextRequest(stream)
		if errors.Is(err, ErrIncomplete) {
			return 0
		}
	case payload == nil:
		return 0
	case s.note(payload):
		return used
	}
	switch answer := s.listener.Answer(payload, s.from); {
	case answer == nil:
		s.Ended()
		return len(stream)
	case inHTTP:
		s.conn.Write(Response(http.StatusOK, answer))
	case s.flow.record.HalfClose:
		s.owed = slices.Clone(answer)
	default:
		s.flow.sendBulk(s.conn, s.seq)
		s.conn.Write(answer)
	}
	return used
}

// note takes a bare payload, and reports whether that is all that it needs.
func (s *session) note(payload []byte) (done bool) {
	m, ok := decode(payload[:atKind+1])
	f := s.listener.backend.engine.flowOf(m)
	if !ok || f == nil {
		return false
	}
	s.flow, s.seq = f, m.seq
	f.servedBy(s)
	switch m.kind {
	case filler:
		f.takeFiller(payload, m.seq)
	case farewell:
		f.endArrived(m.seq)
	default:
		return false
	}
	return true
}

func (s *session) Ended() {
	if owed := s.owed; owed != nil {
		s.owed = nil
		s.conn.Write(owed)
	}
	s.conn.Close()
	s.forget()
	if f := s.flow; f != nil && (f.record.Ending == timeline.ClientCloses || f.record.Ending == timeline.ClientResets) {
		f.endArrived(s.seq)
	}
}

func (s *session) forget() {
	// Most connections are short, and so near the end.
	b := s.listener.backend
	for i, other := range slices.Backward(b.sessions) {
		if other == s {
			b.sessions = slices.Delete(b.sessions, i, i+1)
			return
		}
	}
}
