package probe

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// kernelHasSCTP tells whether real sockets must be used: the kernel would abort an association that it does not know.
var kernelHasSCTP = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/net/sctp")
	return err == nil
})

// sctpStack speaks enough SCTP over a raw socket for connection tracking to
// follow: the four-way handshake, data and abort. It never sends anything twice.
type sctpStack struct {
	*socket
	addr      netip.Addr
	listeners map[uint16]*Backend
	clients   map[uint16]*association
	served    map[servedKey]*association
}

type servedKey struct {
	port uint16
	peer netip.AddrPort
}

// association is either end of one. Only a client's has a flow.
type association struct {
	stack        *sctpStack
	port         uint16
	peer         netip.AddrPort
	tag, peerTag uint32
	sent         uint32

	flow                *Flow
	seq                 int
	established, broken bool
}

// sctpStack must run inside the host, unless the stack exists.
func (e *Engine) sctpStack(h *Host, addr netip.Addr) (*sctpStack, error) {
	if s := h.sctp[addr]; s != nil {
		return s, nil
	}
	fd, err := unix.Socket(domainOf(addr), unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.IPPROTO_SCTP)
	if err != nil {
		return nil, os.NewSyscallError("raw socket", err)
	}
	err = errors.Join(bind(fd, netip.AddrPortFrom(addr, 0)), unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, receiveBuffer))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("raw socket: %w", err), unix.Close(fd))
	}
	s := &sctpStack{addr: addr, listeners: map[uint16]*Backend{}, clients: map[uint16]*association{}, served: map[servedKey]*association{}}
	s.socket = e.watch(fd, unix.EPOLLIN, s.read)
	if h.sctp == nil {
		h.sctp = map[netip.Addr]*sctpStack{}
	}
	h.sctp[addr] = s
	return s, nil
}

func (s *sctpStack) read(uint32) {
	for range readsPerTurn {
		n, from, err := receive(s.fd, s.engine.received)
		if err != nil {
			return
		}
		data := s.engine.received[:n]
		if s.addr.Is4() {
			data = data[int(data[0]&0xf)*4:]
		}
		p, ok := decodeSCTP(data)
		peer := netip.AddrPortFrom(from.Addr(), p.from)
		switch client := s.clients[p.to]; {
		case !ok:
		case client != nil:
			client.receive(p, peer)
		default:
			s.serve(p, peer)
		}
	}
}

func (s *sctpStack) serve(p sctpPacket, peer netip.AddrPort) {
	key, backend := servedKey{p.to, peer}, s.listeners[p.to]
	a := s.served[key]
	known := a != nil && p.tag == a.tag
	switch {
	case p.chunk == chunkInit && len(p.body) >= initBody:
		a = &association{stack: s, port: p.to, peer: peer, tag: s.newTag(), peerTag: binary.BigEndian.Uint32(p.body)}
		if backend == nil {
			a.write(chunkAbort, 0, nil)
			return
		}
		s.served[key] = a
		a.write(chunkInitAck, 0, append(initiation(a.tag), cookie...))
	case p.chunk == chunkAbort && known:
		delete(s.served, key)
	case p.chunk == chunkAbort:
	case !known:
		(&association{stack: s, port: p.to, peer: peer, peerTag: p.tag}).write(chunkAbort, reflected, nil)
	case p.chunk == chunkCookieEcho:
		a.write(chunkCookieAck, 0, nil)
	case p.chunk == chunkData && len(p.body) > dataHeader:
		if payload := p.body[dataHeader:]; backend.take(payload, timeline.SCTP, netip.AddrPortFrom(s.addr, p.to), peer) {
			a.writeData(payload)
		}
	}
}

func (s *sctpStack) newTag() uint32 { return s.engine.random.Uint32() | 1 }

func (s *sctpStack) stopServing(b *Backend) {
	for key, a := range s.served {
		if s.listeners[key.port] == b {
			a.write(chunkAbort, 0, nil)
			delete(s.served, key)
		}
	}
	for port, listener := range s.listeners {
		if listener == b {
			delete(s.listeners, port)
		}
	}
}

func (a *association) write(chunk chunkType, flags byte, body []byte) {
	p := sctpPacket{from: a.port, to: a.peer.Port(), tag: a.peerTag, chunk: chunk, flags: flags, body: body}
	_, _ = send(a.stack.fd, p.encode(), netip.AddrPortFrom(a.peer.Addr(), 0)) // a failure is seen as a loss
}

func (a *association) writeData(payload []byte) {
	a.sent++
	a.write(chunkData, wholeMessage, dataBody(a.sent, payload))
}

func (f *Flow) associate() (connection, error) {
	stack := f.host.sctp[f.record.Client]
	if stack == nil {
		err := f.host.Do(func() (err error) {
			stack, err = f.engine.sctpStack(f.host, f.record.Client)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	port := cmp.Or(f.record.SourcePort, f.engine.nextPort(f.host))
	if stack.clients[port] != nil || stack.listeners[port] != nil {
		return nil, errPortBusy
	}
	stack.clients[port] = &association{stack: stack, port: port, peer: f.record.Addr, tag: stack.newTag(), flow: f}
	return stack.clients[port], nil
}

func (a *association) sourcePort() uint16     { return a.port }
func (a *association) timeout() time.Duration { return datagramTimeout }

func (a *association) close(bool) {
	if a.stack.clients[a.port] != a {
		return
	}
	delete(a.stack.clients, a.port)
	if a.peerTag != 0 && !a.broken {
		a.write(chunkAbort, 0, nil)
	}
}

func (a *association) send(seq int) {
	switch a.seq = seq; {
	case a.broken:
		a.flow.finish(seq, history.Reset)
	case a.established:
		a.writeData(a.flow.payload(seq))
	default:
		a.write(chunkInit, 0, initiation(a.tag))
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
	case p.chunk == chunkCookieAck && !a.established:
		a.established = true
		a.send(a.seq)
	case p.chunk == chunkData && len(p.body) > dataHeader:
		a.flow.answered(p.body[dataHeader:], from)
	case p.chunk == chunkAbort && a.established:
		a.broken = true
		a.flow.finish(a.seq, history.Reset)
	case p.chunk == chunkAbort:
		a.broken = true
		a.flow.finish(a.seq, history.Refused)
	}
}
