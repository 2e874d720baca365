package traffic

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// servedBy remembers the backend's end of a connection, if the flow is to act there.
func (f *Flow) servedBy(s *session) {
	if f.record.ServerFirst {
		f.speak = s.conn.Write
	}
	if f.record.Ending == "" && !f.record.Strays {
		return
	}
	if f.sessions == nil {
		f.sessions = map[int]*session{}
	}
	f.sessions[s.seq] = s
}

// aside returns a message that belongs to a probe, and is neither its request nor its answer.
func (f *Flow) aside(k kind, seq, size int) []byte {
	return message{flow: f.number, seq: seq, size: size, kind: k}.encode(make([]byte, size))
}

// end ends a connection whose answer has come, in the flow's way.
func (c *client) end(s *session) {
	c.flow.record.Probes[c.seq].Unclosed = true
	switch c.flow.record.Ending {
	case timeline.ClientCloses:
		c.conn.Close()
	case timeline.ClientResets:
		c.conn.Reset()
	case timeline.ServerCloses:
		s.conn.Close()
		s.forget()
	case timeline.ServerResets:
		s.conn.Reset()
		s.forget()
	case timeline.ServerHalfCloses:
		s.conn.CloseWrite()
	}
}

// sawEnd reports whether the end of the connection is the one that the client has waited for.
func (c *client) sawEnd() bool {
	f := c.flow
	switch {
	case !f.record.Probes[c.seq].Unclosed:
		return false
	case f.record.Ending != timeline.ServerHalfCloses:
		f.endArrived(c.seq)
	case !c.parted:
		c.parted = true
		c.conn.Write(f.aside(farewell, c.seq, timeline.MinSize))
	}
	return true
}

func (f *Flow) endArrived(seq int) {
	if p := &f.record.Probes[seq]; p.Unclosed && p.Outcome == history.Pending && !f.closed {
		p.Unclosed = false
		f.finish(seq, history.Answered)
	}
}

// prompt has the backend speak first after a silence, and reports whether it did. The client sends the probe once it hears that.
func (f *Flow) prompt(via *client, seq int) bool {
	p := &f.record.Probes[seq]
	if p.Silence == 0 || p.Fresh || f.speak == nil || via.broken || f.udp() && p.Silence > timeline.UDPSilence {
		return false
	}
	via.seq = seq
	f.speak(f.aside(prompt, seq, timeline.MinSize))
	return true
}

// sendBulk writes what goes before a connection's first request, or before its answer.
func (f *Flow) sendBulk(conn Conn, seq int) {
	if f.record.Bulk == 0 || !f.record.Probes[seq].Fresh {
		return
	}
	block := f.aside(filler, seq, timeline.MaxSize)
	for sent := 0; sent < f.record.Bulk; sent += len(block) {
		conn.Write(block)
	}
}

// takeFiller starts the probe's timeout anew, so that a transfer is lost only if it stalls.
func (f *Flow) takeFiller(payload []byte, seq int) {
	if i, found := f.flightOf(seq); found {
		m, _ := decode(payload)
		f.flights[i].since = f.engine.transport.Uptime()
		f.record.Probes[seq].Corrupt = f.record.Probes[seq].Corrupt || !m.intact
	}
}
