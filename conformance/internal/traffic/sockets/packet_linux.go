package sockets

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Inject implements traffic.Host.
func (h *Host) Inject(packet []byte) error {
	if h.injector < 0 {
		err := h.Do(func() (err error) {
			h.injector, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
			return os.NewSyscallError("packet socket", err)
		})
		if err != nil {
			return err
		}
	}
	etherType := uint16(unix.ETH_P_IPV6)
	if packet[0]>>4 == 4 {
		etherType = unix.ETH_P_IP
	}
	to := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, etherType)), Ifindex: h.Index, Halen: uint8(len(h.NextHop)),
	}
	copy(to.Addr[:], h.NextHop)
	// ENOBUFS is how the sender learns that the packet was dropped on the way.
	if err := unix.Sendto(h.injector, packet, 0, to); err != nil && !errors.Is(err, unix.ENOBUFS) {
		return os.NewSyscallError("inject a packet", err)
	}
	return nil
}

// mostFrames bounds one reading of a tap. Only the loop's own probes fill it, so it runs dry long before.
const mostFrames = 1 << 20

// tap is a packet socket that gets every frame that a load balancer sends.
type tap struct {
	fd int
	// nodes is by Ethernet address.
	nodes map[[6]byte]string
}

// Follow takes over a packet socket that gets every frame that a load balancer sends to the nodes with these Ethernet
// addresses. From then on, the engine records the entry of each probe that passes.
func (l *Loop) Follow(fd int, nodes map[[6]byte]string) {
	l.Lock()
	defer l.Unlock()
	l.taps = append(l.taps, tap{fd, nodes})
	(&socket{loop: l, fd: fd}).watch(unix.EPOLLIN, func(uint32) { l.Flush() })
}

// Flush implements traffic.Transport. A probe's frame is in a tap before its outcome can be known.
func (l *Loop) Flush() {
	for _, t := range l.taps {
		for range mostFrames {
			n, _, err := receive(t.fd, l.tapped[:])
			if err != nil {
				break
			}
			l.Engine.Forwarded(l.tapped[:n], t.nodes[[6]byte(l.tapped[:])])
		}
	}
}
