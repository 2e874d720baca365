package sockets

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Source ports avoid the backends' ports below and the node ports in between.
const (
	lowPorts, lowCount   = 10000, 20000
	highPorts, highCount = 33000, 28000
)

// batch is how many short-lived sockets are opened on one visit to a namespace.
const batch = 32

// Namespace is a network namespace in which sockets are opened.
type Namespace struct {
	// Do runs a function on a thread in the namespace, and in its cgroup.
	Do func(func() error) error
	// Injected packets leave by the link with this Index, for NextHop.
	Index   int
	NextHop net.HardwareAddr
}

// Host implements traffic.Host.
type Host struct {
	Namespace
	*hostState
}

// hostState is what a host shares with those that Via returns.
type hostState struct {
	loop *Loop
	// ports counts the source ports handed out, from a seeded start.
	ports int
	// spare has sockets that are not bound yet.
	spare map[socketKind][]int
	sctp  map[netip.Addr]*sctpStack
	// injector is a packet socket, or -1.
	injector int
}

type socketKind struct {
	domain   int
	protocol timeline.Protocol
}

// Host returns a place for sockets. It must be closed before its namespace can go.
func (l *Loop) Host(namespace Namespace) *Host {
	l.Lock()
	defer l.Unlock()
	return &Host{namespace, &hostState{
		loop: l, ports: l.random.IntN(lowCount + highCount), spare: map[socketKind][]int{}, sctp: map[netip.Addr]*sctpStack{}, injector: -1,
	}}
}

// Via returns the same host, with another next hop for injected packets.
func (h *Host) Via(nextHop net.HardwareAddr) *Host {
	via := *h
	via.NextHop = nextHop
	return &via
}

// Close closes what the host keeps open beside the sockets of flows and backends.
func (h *Host) Close() {
	h.loop.Lock()
	defer h.loop.Unlock()
	for _, stack := range h.sctp {
		stack.Close()
	}
	for _, spare := range h.spare {
		for _, fd := range spare {
			closeSocket(fd)
		}
	}
	if h.injector >= 0 {
		_ = unix.Close(h.injector)
	}
	clear(h.spare)
	h.injector = -1
}

// NextPort implements traffic.Host.
func (h *Host) NextPort() uint16 {
	h.ports = (h.ports + 1) % (lowCount + highCount)
	if h.ports >= lowCount {
		return uint16(highPorts + h.ports - lowCount)
	}
	return uint16(lowPorts + h.ports)
}

// Bind implements traffic.Host.
func (h *Host) Bind(s traffic.Socket, handler traffic.Handler) (traffic.Conn, error) {
	if s.Protocol == timeline.SCTP && !kernelHasSCTP() {
		return h.bindAssociation(s, handler)
	}
	fd, err := h.takeSpare(s)
	if err != nil {
		return nil, err
	}
	if err = configure(fd, s); err == nil {
		err = bind(fd, bindAddress(s.Local))
	}
	if err != nil {
		closeSocket(fd)
	}
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return nil, traffic.ErrPortInUse
	case err != nil:
		return nil, fmt.Errorf("bind to %s: %w", s.Local, err)
	case s.Protocol == timeline.UDP:
		return newDatagramClient(socket{loop: h.loop, fd: fd}, s, handler), nil
	}
	return &stream{socket: socket{loop: h.loop, fd: fd}, peer: s.Remote, handler: handler}, nil
}

// bindAddress leaves a loopback client's address to the kernel, as programs do. A socket that is bound
// to 127.0.0.1 could not follow a balancer that redirects it to a pod.
func bindAddress(local netip.AddrPort) netip.AddrPort {
	if local.Addr().Is4() && local.Addr().IsLoopback() {
		return netip.AddrPortFrom(netip.IPv4Unspecified(), local.Port())
	}
	return local
}

func (h *Host) takeSpare(s traffic.Socket) (int, error) {
	kind := socketKind{domainOf(s.Local.Addr()), s.Protocol}
	if len(h.spare[kind]) == 0 {
		err := h.Do(func() error {
			for len(h.spare[kind]) == 0 || s.ShortLived && len(h.spare[kind]) < batch {
				fd, err := newSocket(s.Local.Addr(), s.Protocol)
				if err != nil {
					return err
				}
				h.spare[kind] = append(h.spare[kind], fd)
			}
			return nil
		})
		if err != nil {
			return -1, err
		}
	}
	spare := h.spare[kind]
	h.spare[kind] = spare[:len(spare)-1]
	return spare[len(spare)-1], nil
}

// Listen implements traffic.Host.
func (h *Host) Listen(protocol timeline.Protocol, at netip.AddrPort, server traffic.Server) (stop func(), err error) {
	if protocol == timeline.SCTP && !kernelHasSCTP() {
		return h.serveAssociations(at, server)
	}
	s := &socket{loop: h.loop}
	if err := h.Do(func() (err error) { s.fd, err = listen(protocol, at); return err }); err != nil {
		return nil, err
	}
	if protocol == timeline.UDP {
		s.watch(unix.EPOLLIN, func(uint32) { s.answerDatagrams(server) })
		server.Bound(func(datagram []byte, to netip.AddrPort) {
			if !s.closed {
				_, _ = send(s.fd, datagram, to) // the client sees a failure as a loss
			}
		})
	} else {
		s.watch(unix.EPOLLIN, func(uint32) { s.acceptStreams(protocol, server) })
	}
	return s.Reset, nil
}

// listen must run inside the namespace.
func listen(protocol timeline.Protocol, at netip.AddrPort) (int, error) {
	fd, err := newSocket(at.Addr(), protocol)
	if err != nil {
		return -1, err
	}
	if err = bind(fd, at); err == nil && protocol != timeline.UDP {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err == nil && protocol == timeline.TCP {
		err = delayAcknowledgements(fd)
	}
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}
