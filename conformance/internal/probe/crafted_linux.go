package probe

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// crafter puts a flow's malformed packets straight on the link.
type crafter struct {
	flow *Flow
	fd   int
	port uint16
}

func (f *Flow) craft() (connection, error) {
	if f.crafter == nil {
		c := &crafter{flow: f}
		err := f.host.Do(func() (err error) {
			c.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
			return os.NewSyscallError("packet socket", err)
		})
		if err != nil {
			return nil, err
		}
		f.crafter = c
	}
	// Every other round of defects borrows the last sound probe's port, and so meets a tracked flow.
	if last := len(f.record.Probes) - 1; last/2/len(ipv4Defects)%2 == 0 {
		f.crafter.port = f.record.Probes[last].SourcePort
	} else {
		f.crafter.port = f.engine.nextPort(f.host)
	}
	return f.crafter, nil
}

func (c *crafter) sourcePort() uint16     { return c.port }
func (c *crafter) timeout() time.Duration { return overdueAfter }
func (c *crafter) close(bool)             {}

func (c *crafter) send(seq int) {
	f := c.flow
	packet, err := soundPacket(netip.AddrPortFrom(f.record.Client, c.port), f.record.Addr, f.payload(seq))
	if err == nil {
		packet, f.record.Probes[seq].Defect = spoil(packet, seq/2)
		err = c.write(packet)
	}
	f.engine.fail(err)
}

func (c *crafter) write(packet []byte) error {
	f, kind := c.flow, uint16(unix.ETH_P_IPV6)
	if f.record.Client.Is4() {
		kind = unix.ETH_P_IP
	}
	to := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, kind)), Ifindex: f.host.Index, Halen: uint8(len(f.nextHop)),
	}
	copy(to.Addr[:], f.nextHop)
	// ENOBUFS is how the sender learns that the packet was dropped on the way.
	if err := unix.Sendto(c.fd, packet, 0, to); err != nil && !errors.Is(err, unix.ENOBUFS) {
		return os.NewSyscallError("send a crafted packet", err)
	}
	return nil
}
