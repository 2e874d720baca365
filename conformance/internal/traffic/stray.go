package traffic

import (
	"net/netip"

	"github.com/gopacket/gopacket/layers"
)

// strays are segments that both ends of a connection must ignore. Each has its distance from the next sequence number.
var strays = []struct {
	offset int32
	reset  bool
}{
	{offset: -strayData}, // repeated
	{offset: -1 << 20},   // late
	{offset: 1 << 30},    // beyond the window
	{offset: 1 << 30, reset: true},
}

const strayData = 8

// sendStray puts the next kind of stray segment on the link of the client or, every other time, of the backend.
func (c *client) sendStray(s *session) {
	f := c.flow
	host, conn, from, to := f.host, c.conn, netip.AddrPortFrom(f.record.Client, c.port), f.record.Addr
	if c.seq%2 == 1 {
		host, conn, from, to = s.listener.backend.host, s.conn, s.listener.at, s.from
	}
	next, expected, err := conn.(Numbered).Numbers()
	if err != nil {
		return // the connection has just broken, as its next probe shows
	}
	stray, data := strays[c.seq/2%len(strays)], make([]byte, strayData)
	if stray.reset {
		data = nil
	}
	packet, err := packetOf(from, to, layers.IPProtocolTCP, &layers.TCP{
		SrcPort: layers.TCPPort(from.Port()), DstPort: layers.TCPPort(to.Port()),
		Seq: next + uint32(stray.offset), Ack: expected, ACK: true, RST: stray.reset, Window: 512,
	}, data)
	if err == nil {
		err = host.Inject(packet)
	}
	f.engine.Fail(err)
}
