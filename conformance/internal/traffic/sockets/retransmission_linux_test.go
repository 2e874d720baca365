package sockets

import (
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// detour takes all that the client sends over IPv4, which then goes on only if the test passes it.
type detour struct {
	*bench
	fd int
}

func (b *bench) newDetour() *detour {
	d := &detour{bench: b}
	err := b.from.Do(func() error {
		neighbours, err := netlink.NeighList(b.client.Index, unix.AF_INET)
		for _, n := range neighbours {
			n.HardwareAddr = net.HardwareAddr{2, 9, 9, 9, 9, 9} // nobody's
			err = errors.Join(err, netlink.NeighSet(&n))
		}
		const everyProtocol = unix.ETH_P_ALL << 8 // in network order
		d.fd = must(unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, everyProtocol))
		return errors.Join(err, unix.SetsockoptTimeval(d.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 60}))
	})
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { _ = unix.Close(d.fd) })
	return d
}

// nextCopy returns a function that passes on the next request that the client sends. Without wait, there may be none.
func (d *detour) nextCopy(wait bool) func() {
	const shortestRequest = 20 + 20 + timeline.MinSize
	for packet := make([]byte, 2048); ; {
		n, from, err := unix.Recvfrom(d.fd, packet, map[bool]int{false: unix.MSG_DONTWAIT}[wait])
		if errors.Is(err, unix.EAGAIN) && !wait {
			return nil
		} else if errors.Is(err, unix.EINTR) {
			continue
		}
		if to := must(from, err).(*unix.SockaddrLinklayer); to.Pkttype == unix.PACKET_OUTGOING && n >= shortestRequest {
			copy(to.Addr[:], d.client.NextHop)
			finishChecksum(packet[20:n])
			return func() { must(0, unix.Sendto(d.fd, packet[:n], 0, to)) }
		}
	}
}

// finishChecksum does the device's part for a TCP segment, whose checksum so far covers only the pseudo-header.
func finishChecksum(segment []byte) {
	var sum uint32
	for i, b := range segment {
		sum += uint32(b) << (8 * (1 - i%2))
	}
	binary.BigEndian.PutUint16(segment[16:], ^uint16(sum%0xffff))
}

func TestARetransmissionIsALossOnlyIfACopyNeverArrives(t *testing.T) {
	for _, late := range []bool{false, true} {
		b := newBench(t)
		f := b.open(flowOf(timeline.TCP, timeline.Held), b.server.Addrs[0])
		b.await(f, 1)
		var seq int
		f.View(func(record *history.Flow) { seq = len(record.Probes) })
		latest := func(what string, ok func(history.Probe) bool) {
			t.Helper()
			for deadline, met := time.Now().Add(time.Minute), false; !met; time.Sleep(tick) {
				f.View(func(record *history.Flow) { met = ok(record.Probes[len(record.Probes)-1]) })
				if time.Now().After(deadline) {
					t.Fatalf("late %t: the probe never came to be %s", late, what)
				}
			}
		}
		latest("answered", func(p history.Probe) bool { return p.Outcome == history.Answered })

		d := b.newDetour()
		f.Pace(tick)
		first, second := d.nextCopy(true), d.nextCopy(true)
		f.Pace(0)
		first()
		latest("a loss", func(p history.Probe) bool { return p.Outcome == history.Answered && p.Retransmitted })
		if late {
			for pass := second; pass != nil; pass = d.nextCopy(false) {
				pass()
			}
			latest("cleared", func(p history.Probe) bool { return !p.Retransmitted })
			continue
		}
		// A probe that is lost has outlasted the doubt.
		b.await(b.open(flowOf(timeline.UDP, timeline.New), b.server.Addrs[0]), 1)
		f.View(func(record *history.Flow) {
			if !slices.ContainsFunc(record.Probes[seq:], func(p history.Probe) bool { return p.Retransmitted }) {
				t.Error("a loss was forgotten")
			}
		})
	}
}
