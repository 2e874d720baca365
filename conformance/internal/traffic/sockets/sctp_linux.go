package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/traffic"
)

// kernelHasSCTP tells whether real sockets must be used: the kernel would abort an association that it does not know.
var kernelHasSCTP = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/net/sctp")
	return err == nil
})

// sctpStack speaks enough SCTP over a raw socket for connection tracking to
// follow: the four-way handshake, data and abort. It never sends anything twice.
type sctpStack struct {
	socket
	addr      netip.Addr
	listeners map[uint16]traffic.Server
	// The key of a client has only its port.
	associations map[associationKey]*association
}

type associationKey struct {
	port uint16
	peer netip.AddrPort
}

// association is either end of one.
type association struct {
	stack   *sctpStack
	key     associationKey
	peer    netip.AddrPort
	handler traffic.Handler

	tag, peerTag         uint32
	sent                 uint32
	established, aborted bool
}

func (h *Host) sctpStack(addr netip.Addr) (*sctpStack, error) {
	if s := h.sctp[addr]; s != nil {
		return s, nil
	}
	s := &sctpStack{socket: socket{loop: h.loop}, addr: addr, listeners: map[uint16]traffic.Server{}, associations: map[associationKey]*association{}}
	err := h.Do(func() (err error) {
		s.fd, err = unix.Socket(domainOf(addr), unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.IPPROTO_SCTP)
		return os.NewSyscallError("raw socket", err)
	})
	if err != nil {
		return nil, err
	}
	err = errors.Join(bind(s.fd, netip.AddrPortFrom(addr, 0)), unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, receiveBuffer))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("raw socket: %w", err), unix.Close(s.fd))
	}
	s.watch(unix.EPOLLIN, s.read)
	h.sctp[addr] = s
	return s, nil
}

func (h *Host) serveAssociations(at netip.AddrPort, server traffic.Server) (stop func(), err error) {
	s, err := h.sctpStack(at.Addr())
	if err != nil {
		return nil, err
	}
	s.listeners[at.Port()] = server
	return func() { delete(s.listeners, at.Port()) }, nil
}

func (h *Host) bindAssociation(spec traffic.Socket, handler traffic.Handler) (traffic.Conn, error) {
	s, err := h.sctpStack(spec.Local.Addr())
	if err != nil {
		return nil, err
	}
	key := associationKey{port: spec.Local.Port()}
	if s.associations[key] != nil || s.listeners[key.port] != nil {
		return nil, traffic.ErrPortInUse
	}
	s.associations[key] = &association{stack: s, key: key, peer: spec.Remote, handler: handler, tag: s.newTag()}
	return s.associations[key], nil
}

func (s *sctpStack) newTag() uint32 { return s.loop.random.Uint32() | 1 }

func (s *sctpStack) read(uint32) {
	for range readsPerTurn {
		n, from, err := receive(s.fd, s.loop.received)
		if err != nil {
			return
		}
		data := s.loop.received[:n]
		if s.addr.Is4() {
			data = data[int(data[0]&0xf)*4:]
		}
		p, ok := decodeSCTP(data)
		peer := netip.AddrPortFrom(from.Addr(), p.from)
		switch client := s.associations[associationKey{port: p.to}]; {
		case !ok:
		case client != nil:
			client.receive(p, peer)
		default:
			s.serve(p, peer)
		}
	}
}

func (s *sctpStack) serve(p sctpPacket, peer netip.AddrPort) {
	key, server := associationKey{p.to, peer}, s.listeners[p.to]
	a := s.associations[key]
	switch {
	case p.chunk == chunkInit && len(p.body) >= initBody:
		if a != nil {
			a.abort()
		}
		a = &association{stack: s, key: key, peer: peer, tag: s.newTag(), peerTag: binary.BigEndian.Uint32(p.body), established: true}
		if server == nil {
			a.write(chunkAbort, 0, nil)
			return
		}
		s.associations[key], a.handler = a, server.Accept(a, peer)
		a.write(chunkInitAck, 0, append(initiation(a.tag), cookie...))
	case a != nil && p.tag == a.tag:
		a.receive(p, peer)
	case p.chunk != chunkAbort:
		(&association{stack: s, key: key, peer: peer, peerTag: p.tag}).write(chunkAbort, reflected, nil)
	}
}

func (a *association) write(chunk chunkType, flags byte, body []byte) {
	if !a.aborted && !a.stack.closed {
		p := sctpPacket{from: a.key.port, to: a.peer.Port(), tag: a.peerTag, chunk: chunk, flags: flags, body: body}
		_, _ = send(a.stack.fd, p.encode(), netip.AddrPortFrom(a.peer.Addr(), 0)) // a failure is seen as a loss
	}
}

func (a *association) Connect() { a.write(chunkInit, 0, initiation(a.tag)) }

func (a *association) Write(data []byte) {
	a.sent++
	a.write(chunkData, wholeMessage, dataBody(a.sent, data))
}

func (a *association) Close() { a.Reset() }

func (a *association) Reset() {
	if a.stack.associations[a.key] != a {
		return
	}
	delete(a.stack.associations, a.key)
	if a.peerTag != 0 {
		a.write(chunkAbort, 0, nil)
	}
	a.aborted = true
}

// abort ends the association at the peer's wish.
func (a *association) abort() {
	a.aborted = true
	if a.established {
		a.handler.Ended()
	} else {
		a.handler.Refused()
	}
}

func (a *association) receive(p sctpPacket, from netip.AddrPort) {
	tag := a.tag
	if p.chunk == chunkAbort && p.flags&reflected != 0 {
		tag = a.peerTag
	}
	switch {
	case from != a.peer || p.tag != tag:
	case p.chunk == chunkInitAck && a.peerTag == 0 && len(p.body) >= initBody+len(cookie):
		a.peerTag = binary.BigEndian.Uint32(p.body)
		a.write(chunkCookieEcho, 0, p.body[len(p.body)-4:])
	case p.chunk == chunkCookieEcho:
		a.write(chunkCookieAck, 0, nil)
	case p.chunk == chunkCookieAck && !a.established:
		a.established = true
		a.handler.Connected()
	case p.chunk == chunkData && len(p.body) > dataHeader:
		a.handler.Received(p.body[dataHeader:], from)
	case p.chunk == chunkAbort:
		a.abort()
	}
}

// CloseWrite does nothing, since SCTP has no half-closed state.
func (*association) CloseWrite() {}
