package wire

import "net/netip"

const udpLength = 8

// SocketHandler is told what a Socket receives.
type SocketHandler interface {
	Received(payload []byte, from netip.AddrPort)
	// Refused means an ICMP error.
	Refused()
}

// Socket is a client's UDP socket.
type Socket struct {
	Local netip.AddrPort
	// Remote, if set, connects the socket: it receives only from there, and learns of refusals.
	Remote netip.AddrPort
	// Options adds IP options, and NoChecksum leaves the checksum out.
	Options, NoChecksum bool
	Handler             SocketHandler

	host *Host
}

// Bind opens the socket, unless its address is taken.
func (h *Host) Bind(s *Socket) bool {
	if h.sockets[s.Local] != nil {
		return false
	}
	s.host, h.sockets[s.Local] = h, s
	return true
}

// Close frees the socket's address.
func (s *Socket) Close() {
	if s.host.sockets[s.Local] == s {
		delete(s.host.sockets, s.Local)
	}
}

// Send sends one datagram.
func (s *Socket) Send(to netip.AddrPort, payload []byte) {
	d := userDatagram(s.Local, to, payload)
	d.options = s.Options
	if s.NoChecksum {
		clear(d.payload[6:udpLength])
	}
	s.host.send(d)
}

func userDatagram(from, to netip.AddrPort, payload []byte) datagram {
	udp := make([]byte, udpLength, udpLength+len(payload))
	be.PutUint16(udp, from.Port())
	be.PutUint16(udp[2:], to.Port())
	be.PutUint16(udp[4:], uint16(udpLength+len(payload)))
	d := datagram{from: from.Addr(), to: to.Addr(), protocol: UDP, payload: append(udp, payload...)}
	checksum := d.checksum()
	if checksum == 0 {
		checksum = 0xffff
	}
	be.PutUint16(d.payload[6:], checksum)
	return d
}

func (h *Host) receiveDatagram(d *datagram) {
	if len(d.payload) < udpLength || int(be.Uint16(d.payload[4:])) != len(d.payload) {
		return
	}
	if unchecked := be.Uint16(d.payload[6:]) == 0; unchecked && d.to.Is6() || !unchecked && d.checksum() != 0 {
		return
	}
	from, at := d.ends()
	if s := h.sockets[at]; s != nil && (!s.Remote.IsValid() || s.Remote == from) {
		s.Handler.Received(d.payload[udpLength:], from)
		return
	}
	for _, server := range h.servers {
		answer, listens := server.Datagram(at, from, d.payload[udpLength:])
		if answer != nil {
			h.send(userDatagram(at, from, answer))
		}
		if listens {
			return
		}
	}
	h.refuse(d)
}
