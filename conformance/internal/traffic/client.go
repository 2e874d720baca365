package traffic

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// slowAnswer is below TCP's shortest retransmission timeout.
	slowAnswer = 150 * time.Millisecond
	// oneSegment fits every path, so that path MTU discovery never has to send it again.
	oneSegment = 1200
)

// client is one socket of a flow, and its Handler. Unless it is for UDP, it has one probe in flight at most.
type client struct {
	flow *Flow
	conn Conn
	// tunnel is conn too, or nil without TLS.
	tunnel *tunnel
	port   uint16
	// seq is the last probe's.
	seq int
	// broken means that the connection ended between two probes. The next one reports it.
	connected, broken bool
	// parted means that it has sent its farewell.
	parted bool
	in     Backlog
}

// bind opens a socket. It fails with ErrPortInUse only for a flow with a fixed port.
func (f *Flow) bind() (*client, error) {
	r, c := &f.record, &client{flow: f}
	socket := Socket{
		Protocol: r.To.Protocol, Remote: r.Addr, Unconnected: r.Mode != timeline.Held && r.Mode != timeline.New,
		ReusePort: r.SourcePort != 0, ShortLived: r.Fresh(), NoChecksum: r.NoChecksum, Options: r.Options,
	}
	var handler Handler = c
	if r.ServerName != "" {
		c.tunnel = dialTLS(r.ServerName, c)
		handler = c.tunnel
	}
	for range math.MaxUint16 {
		var err error
		c.port = cmp.Or(r.SourcePort, f.host.NextPort())
		socket.Local = netip.AddrPortFrom(r.Client, c.port)
		if c.conn, err = f.host.Bind(socket, handler); c.tunnel != nil {
			c.tunnel.outer, c.conn = c.conn, c.tunnel
		}
		if !errors.Is(err, ErrPortInUse) || r.SourcePort != 0 {
			return c, err
		}
	}
	return nil, errors.New("the client has run out of ports")
}

// send sends a probe, or arranges to once connected.
func (c *client) send(seq int) {
	c.seq = seq
	switch f := c.flow; {
	case c.broken:
		f.finish(seq, history.Reset)
	case !c.connected:
		c.conn.Connect()
	case f.record.To.Via == timeline.HealthCheck:
		c.conn.Write([]byte(HealthRequest))
	case f.record.HTTP != nil:
		c.conn.Write(httpRequest(&f.record, f.payload(seq)))
	case f.record.Reordered && f.record.Probes[seq].Size > fragmentData:
		c.sendReordered(f.payload(seq))
	default:
		f.sendBulk(c.conn, seq)
		c.conn.Write(f.payload(seq))
		if f.record.HalfClose {
			c.conn.CloseWrite()
		}
	}
}

func (c *client) Connected() {
	if c.connected = true; c.tunnel != nil {
		c.flow.record.Probes[c.seq].Certificate = c.tunnel.shown()
	}
	c.send(c.seq)
}

// Refused is about the socket's last probe that has been on its way for long enough.
func (c *client) Refused() {
	f := c.flow
	latest := f.engine.transport.Now() - f.engine.tuning.Latency
	for _, fl := range slices.Backward(f.flights) {
		if fl.via == c && f.record.Probes[fl.seq].Sent <= latest {
			f.finish(fl.seq, history.Refused)
			return
		}
	}
}

func (c *client) Ended() {
	if c.sawEnd() {
		return
	}
	c.broken = true
	// A socket-level balancer ends a UDP socket whose backend has gone, for the client to open another.
	if c.flow.udp() {
		c.flow.drop(c, false)
	}
	c.flow.finish(c.seq, history.Reset)
}

func (c *client) Received(data []byte, from netip.AddrPort) {
	switch f := c.flow; {
	case f.udp():
		c.readDatagram(data, from)
	case f.record.To.Via == timeline.HealthCheck:
		c.in.Read(data, c.readStatus)
	case f.record.HTTP != nil:
		c.in.Read(data, c.readResponse)
	default:
		c.in.Read(data, c.readAnswer)
	}
}

// readDatagram ignores what is no answer to the flow.
func (c *client) readDatagram(payload []byte, from netip.AddrPort) {
	f := c.flow
	m, ok := decode(payload)
	if !ok || f.engine.flowOf(m) != f {
		return
	}
	p := &f.record.Probes[m.seq]
	if from != f.record.Addr {
		p.AnswerFrom = from
	}
	if m.kind == prompt {
		c.send(m.seq)
		return
	}
	p.Corrupt, p.AnsweredTwice = p.Corrupt || !m.intact || m.kind != answer, p.Outcome == history.Answered
	f.finish(m.seq, history.Answered)
}

func (c *client) readStatus(stream []byte) (used int) {
	status, whole := StatusOf(stream)
	if !whole {
		return 0
	}
	c.flow.record.Probes[c.seq].Status = status
	c.flow.finish(c.seq, history.Answered)
	return len(stream)
}

func (c *client) readAnswer(stream []byte) (used int) {
	payload := NextPayload(stream)
	if payload == nil {
		return 0
	}
	switch kind(payload[atKind]) {
	case filler:
		c.flow.takeFiller(payload, c.seq)
	case prompt:
		c.send(c.seq)
	default:
		c.answered(c.isAnswer(payload) && len(payload) == len(stream))
		return len(stream)
	}
	return len(payload)
}

func (c *client) readResponse(stream []byte) (used int) {
	head, body, length, err := nextResponse(stream)
	if errors.Is(err, ErrIncomplete) {
		return 0
	}
	c.flow.record.Probes[c.seq].Status = head.status
	sound := err == nil && length == len(stream) && (head.status != http.StatusOK || c.isAnswer(body))
	c.answered(sound)
	if sound && head.closes {
		c.flow.drop(c, true)
	}
	return len(stream)
}

func (c *client) isAnswer(payload []byte) bool {
	m, ok := decode(payload)
	return ok && m.intact && m.kind == answer && m.flow == c.flow.number && m.seq == c.seq
}

// answered finishes the probe of a stream. One that has carried wrong bytes is not used again.
func (c *client) answered(sound bool) {
	f, p := c.flow, &c.flow.record.Probes[c.seq]
	p.Corrupt = p.Corrupt || !sound
	p.Retransmitted = p.Retransmitted || c.retransmitted(p)
	if s := f.sessions[c.seq]; sound && s != nil && f.record.Ending != "" {
		c.end(s)
		return
	} else if sound && s != nil && f.record.Strays {
		c.sendStray(s)
	}
	f.finish(c.seq, history.Answered)
	if !sound {
		f.drop(c, false)
	}
}

// retransmitted reports whether the answer to the probe came only because TCP made up for a loss.
func (c *client) retransmitted(p *history.Probe) bool {
	f, seq := c.flow, c.seq
	conn, ok := c.conn.(Retransmitter)
	if !ok || f.record.Bulk > 0 || f.engine.transport.Now()-p.Sent <= slowAnswer || slices.ContainsFunc(f.record.Sizes, func(size int) bool { return size > oneSegment }) {
		return false
	}
	return conn.Retransmitted(func() {
		if !f.closed {
			f.record.Probes[seq].Retransmitted = false
		}
	})
}
