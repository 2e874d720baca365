package probe

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Backend answers probes as one pod.
type Backend struct {
	engine  *Engine
	pod     string
	sockets map[*socket]bool
	stacks  []*sctpStack
}

// Listen makes a backend that listens on each of the ports at each of the addresses.
func (e *Engine) Listen(h *Host, pod string, addrs []netip.Addr, ports []timeline.Port) (*Backend, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	b := &Backend{engine: e, pod: pod, sockets: map[*socket]bool{}}
	return b, h.Do(func() error {
		for _, addr := range addrs {
			for _, port := range ports {
				at := netip.AddrPortFrom(addr, port.Port)
				if err := b.listen(h, port.Protocol, at); err != nil {
					return fmt.Errorf("pod %s cannot listen on %s/%s: %w", pod, at, port.Protocol, err)
				}
			}
		}
		return nil
	})
}

// listen must run inside the host.
func (b *Backend) listen(h *Host, protocol timeline.Protocol, at netip.AddrPort) error {
	if protocol == timeline.SCTP && !kernelHasSCTP() {
		stack, err := b.engine.sctpStack(h, at.Addr())
		if err == nil {
			stack.listeners[at.Port()], b.stacks = b, append(b.stacks, stack)
		}
		return err
	}
	fd, err := newSocket(at.Addr(), protocol)
	if err != nil {
		return err
	}
	if err = bind(fd, at); err == nil && protocol != timeline.UDP {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err == nil && protocol == timeline.TCP {
		err = delayAcknowledgements(fd)
	}
	switch {
	case err != nil:
		return errors.Join(err, unix.Close(fd))
	case protocol == timeline.UDP:
		b.serveDatagrams(fd, at)
	default:
		b.serveStreams(fd, protocol, at)
	}
	return nil
}

// Close resets the backend's connections, and makes it refuse whatever comes next.
func (b *Backend) Close() {
	b.engine.mu.Lock()
	defer b.engine.mu.Unlock()
	for s := range b.sockets {
		s.reset()
	}
	for _, stack := range b.stacks {
		stack.stopServing(b)
	}
	b.sockets, b.stacks = nil, nil
}

// Release closes what the engine keeps open in a host that is about to go.
func (e *Engine) Release(h *Host) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, stack := range h.sctp {
		stack.close()
	}
}

// take records a payload's arrival. If an answer is due, it makes the payload into that.
func (b *Backend) take(payload []byte, protocol timeline.Protocol, at, from netip.AddrPort) bool {
	e := b.engine
	m, ok := decode(payload)
	if !ok || m.kind == answer || m.flow >= len(e.flows) {
		return false
	}
	f := e.flows[m.flow]
	if m.seq >= len(f.record.Probes) {
		return false
	}
	if !f.closed {
		p := &f.record.Probes[m.seq]
		p.Arrivals = append(p.Arrivals, history.Arrival{At: e.now(), Pod: b.pod, Protocol: protocol, Backend: at, Source: from})
		p.Corrupt = p.Corrupt || !m.intact
	}
	if !f.record.Answered() {
		f.finish(m.seq, history.Answered)
		return false
	}
	if m.intact {
		turnAround(payload, protocol, at, from)
	}
	return true
}
