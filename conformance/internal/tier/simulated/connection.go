package simulated

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
)

// connection is one socket of a flow.
type connection interface {
	// send sends a probe, or arranges to once connected.
	send(seq int)
	sourcePort() uint16
	// close ends the connection, by force unless orderly.
	close(orderly bool)
}

// connect returns nil if the source port is taken.
func (f *flow) connect() connection {
	port := f.record.SourcePort
	if port == 0 {
		port = f.from.nextPort()
	}
	local := netip.AddrPortFrom(f.record.Client, port)
	if !f.udp() {
		c := &streamClient{flow: f}
		c.Stream = wire.Stream{Protocol: wireProtocol(f.record.To.Protocol), Local: local, Remote: f.record.Addr, Options: f.record.Options}
		if f.from.net.Connected(&c.Stream) {
			return nil
		}
		return c
	}
	c := &datagramClient{flow: f}
	c.Socket = wire.Socket{Local: local, Options: f.record.Options, NoChecksum: f.record.NoChecksum, Received: f.answered, Refused: c.refused}
	if mode := f.record.Mode; mode == timeline.Held || mode == timeline.New {
		c.Remote = f.record.Addr
	}
	if !f.from.net.Bind(&c.Socket) {
		return nil
	}
	return c
}

// answered takes a payload that came back. What is no answer to the flow is ignored.
func (f *flow) answered(from netip.AddrPort, payload []byte) {
	owner, seq, intact := f.w.read(payload)
	if owner != f || f.closed {
		return
	}
	p := &f.record.Probes[seq]
	if p.Corrupt = p.Corrupt || !intact; from != f.record.Addr {
		p.AnswerFrom = from
	}
	f.finish(seq, history.Answered)
}

type datagramClient struct {
	wire.Socket
	flow *flow
}

func (c *datagramClient) sourcePort() uint16 { return c.Local.Port() }
func (c *datagramClient) close(bool)         { c.Close() }

func (c *datagramClient) send(seq int) {
	c.Send(c.flow.record.Addr, c.flow.payload(seq), ticket{c.flow, seq})
}

// refused is about the socket's last probe that has been on its way for long enough.
func (c *datagramClient) refused() {
	f := c.flow
	for _, fl := range slices.Backward(f.flights) {
		if fl.via == c && f.record.Probes[fl.seq].Sent+wire.Latency <= f.w.Now() {
			f.finish(fl.seq, history.Refused)
			return
		}
	}
}

// streamClient has one probe in flight at most.
type streamClient struct {
	wire.Stream
	flow *flow
	seq  int
	in   assembler
	// broken means that the connection ended between two probes. The next one reports it.
	established, broken bool
}

func (c *streamClient) sourcePort() uint16 { return c.Local.Port() }

func (c *streamClient) close(orderly bool) {
	if orderly {
		c.Close()
	} else {
		c.Reset()
	}
}

func (c *streamClient) send(seq int) {
	c.seq, c.Tag = seq, ticket{c.flow, seq}
	switch {
	case c.broken:
		c.flow.finish(seq, history.Reset)
	case !c.established:
		c.flow.from.net.Dial(&c.Stream, c)
	case c.flow.record.To.Via == timeline.HealthCheck:
		c.Write([]byte(healthRequest))
	default:
		c.Write(c.flow.payload(seq))
	}
}

func (c *streamClient) Opened() {
	c.established = true
	c.send(c.seq)
}

func (c *streamClient) Received(data []byte) {
	if f := c.flow; f.record.To.Via == timeline.HealthCheck {
		f.record.Probes[c.seq].Status = statusOf(data)
		f.finish(c.seq, history.Answered)
	} else if payload := c.in.add(data); payload != nil {
		c.answered(payload)
	}
}

func (c *streamClient) answered(payload []byte) {
	f := c.flow
	if status, own := statusIn(payload); own {
		f.record.Probes[c.seq].Status = status
		f.finish(c.seq, history.Answered)
		return
	}
	if f.record.HTTP != nil {
		f.record.Probes[c.seq].Status = http.StatusOK
	}
	f.answered(f.record.Addr, payload)
}

func (c *streamClient) Ended() {
	if c.broken = true; c.established {
		c.flow.finish(c.seq, history.Reset)
	} else {
		c.flow.finish(c.seq, history.Refused)
	}
}
