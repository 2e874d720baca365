package wire

import (
	"errors"
	"net/netip"
	"slices"
)

// Server is whatever listens on a host.
type Server interface {
	// Accept returns the handler of a new connection, or nil if the server does not listen at its Local address.
	Accept(*Stream) Handler
	// Datagram reports whether the server listens at the address, and gives the answer, if there is one.
	Datagram(at, from netip.AddrPort, payload []byte) (answer []byte, listens bool)
}

// Source ports leave out the node ports, and those that the programs pick for source NAT.
const (
	firstPort = 33000
	// PortCount is how many source ports a host has.
	PortCount = 28000
)

// stack is a host's sockets.
type stack struct {
	// port is the last that was handed out, counted from firstPort.
	port    int
	servers []Server
	streams map[connection]*Stream
	sockets map[netip.AddrPort]*Socket
	// partial has the datagrams of which fragments are missing.
	partial map[assembly][]datagram
}

type connection struct {
	protocol      Protocol
	local, remote netip.AddrPort
}

type assembly struct {
	from, to netip.Addr
	id       uint32
}

func newStack(port int) stack {
	return stack{port: port, streams: map[connection]*Stream{}, sockets: map[netip.AddrPort]*Socket{}, partial: map[assembly][]datagram{}}
}

// NextPort returns a source port that the host has not used lately.
func (h *Host) NextPort() uint16 {
	h.port = (h.port + 1) % PortCount
	return uint16(firstPort + h.port)
}

// Serve adds a server.
func (h *Host) Serve(s Server) { h.servers = append(h.servers, s) }

// Unserve removes a server. Its connections stay.
func (h *Host) Unserve(s Server) {
	h.servers = slices.DeleteFunc(h.servers, func(other Server) bool { return other == s })
}

func (h *Host) send(d datagram) {
	h.network.counter++
	d.id = h.network.counter
	d.frames(h.transmit)
}

// Inject sends an IP packet as it is.
func (h *Host) Inject(packet []byte) error {
	d, ok := parse(packet, false)
	if !ok {
		return errors.New("the simulated network carries only well-formed IP packets")
	}
	h.transmit(append(d.ethernet(len(packet)), packet...))
	return nil
}

func (h *Host) receive(frame []byte) {
	d, ok := parse(frame[ethernetLength:], false)
	if h.gone || !ok || !h.owns(d.to) || d.fragment() && !h.assemble(&d) || !d.skipOptions() {
		return
	}
	switch d.protocol {
	case TCP, SCTP:
		h.receiveSegment(&d)
	case UDP:
		h.receiveDatagram(&d)
	case icmp4, icmp6:
		h.receiveError(&d)
	default:
	}
}

// assemble takes a fragment, and reports whether that made d whole.
func (h *Host) assemble(d *datagram) bool {
	key := assembly{d.from, d.to, d.id}
	pieces := append(slices.DeleteFunc(h.partial[key], func(p datagram) bool { return p.offset == d.offset }), *d)
	slices.SortFunc(pieces, func(a, b datagram) int { return a.offset - b.offset })
	h.partial[key] = pieces
	if pieces[len(pieces)-1].more {
		return false
	}
	var whole []byte
	for _, p := range pieces {
		if p.offset != len(whole) {
			return false
		}
		whole = append(whole, p.payload...)
	}
	delete(h.partial, key)
	d.protocol, d.payload, d.offset, d.more = pieces[0].protocol, whole, 0, false
	return true
}

// ends returns the addresses and ports of a datagram whose payload begins with both ports.
func (d *datagram) ends() (from, to netip.AddrPort) {
	return netip.AddrPortFrom(d.from, be.Uint16(d.payload)), netip.AddrPortFrom(d.to, be.Uint16(d.payload[2:]))
}

const (
	icmpLength = 8
	maxQuote   = 512
)

// refuse answers a datagram with "port unreachable".
func (h *Host) refuse(d *datagram) {
	quote := *d
	quote.payload = d.payload[:min(len(d.payload), maxQuote)]
	e := datagram{from: d.to, to: d.from, protocol: icmp4, payload: []byte{3, 3, 0, 0, 0, 0, 0, 0}}
	if d.to.Is6() {
		e.protocol, e.payload[0], e.payload[1] = icmp6, 1, 4
	}
	e.payload = append(e.payload, quote.frame()[ethernetLength:]...)
	be.PutUint16(e.payload[2:], e.icmpChecksum())
	h.send(e)
}

func (d *datagram) icmpChecksum() uint16 {
	if d.protocol == icmp4 {
		return fold(sum(0, d.payload))
	}
	return d.checksum()
}

// receiveError tells the socket that an ICMP error is about. No host here sends any other ICMP.
func (h *Host) receiveError(d *datagram) {
	if len(d.payload) < icmpLength || d.icmpChecksum() != 0 {
		return
	}
	quote, ok := parse(d.payload[icmpLength:], true)
	if !ok || quote.offset > 0 || !quote.skipOptions() || len(quote.payload) < 4 {
		return
	}
	local, remote := quote.ends()
	if s := h.sockets[local]; quote.protocol == UDP && s != nil && s.Remote == remote {
		s.Handler.Refused()
	} else if s := h.streams[connection{quote.protocol, local, remote}]; s != nil && s.state == dialing {
		s.end()
	}
}
