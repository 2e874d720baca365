package balancer

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types -output-suffix _test floor bpf/floor.c -- -Wall -Wextra -Werror -nostdinc -mcpu=v3 -fno-strict-aliasing

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/timing"
)

// BenchmarkEstablishedPacket times a TCP segment of a known flow, through the balancer and through bpf/floor.c.
func BenchmarkEstablishedPacket(b *testing.B) { compareWithFloor(b, 101, 10000).Report(b) }

func TestTheBenchmarkTakesItsPaths(t *testing.T) {
	if result := compareWithFloor(t, 1, 10); len(result.Subjects) != 2 {
		t.Errorf("two programs gave %v", result)
	}
}

var (
	timed              = timing.Segment{From: netip.MustParseAddrPort("198.18.2.1:40000"), To: netip.MustParseAddrPort("198.18.16.1:80"), ACK: true}
	ownMAC, backendMAC = MAC{2, 0xb, 0, 0, 0, 0}, MAC{2, 0, 0, 0, 0, 1}
)

func compareWithFloor(t testing.TB, rounds, packets int) timing.Result {
	ours, err1 := timedBalancer(t)
	floor, err2 := timedFloor(t)
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	result, err := timing.Compare(rounds, packets, ours, floor)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// forwarding expects a program to send the timed segment to the backend's node, as the wanted one.
func forwarding(name string, program *ebpf.Program, want timing.Segment) (timing.Subject, error) {
	in, err1 := timed.Frame(ownMAC[:])
	wanted, err2 := want.Frame(backendMAC[:])
	if err := errors.Join(err1, err2); err != nil {
		return timing.Subject{}, err
	}
	copy(wanted[len(backendMAC):], ownMAC[:])
	return timing.Subject{
		Name: name, Program: program, Attach: ebpf.AttachXDP, Frame: in, Verdict: uint32(Forwarded),
		CheckFrame: func(out []byte) error {
			if !bytes.Equal(out, wanted) {
				return fmt.Errorf("a frame came out as %x, not %x", out, wanted)
			}
			return nil
		},
	}, nil
}

func timedBalancer(t testing.TB) (s timing.Subject, err error) {
	b, err := Load(Config{})
	if err != nil {
		return s, err
	}
	t.Cleanup(func() { _ = b.Close() }) // it is attached nowhere
	if s, err = forwarding("the balancer", b.objects.Balance, timed); err != nil {
		return s, err
	}
	err = b.Put(Service{Name: "web", Frontends: []Frontend{{timed.To, TCP}}, Members: []Member{{backendMAC, netip.MustParseAddr("198.18.0.1")}}})
	if err == nil {
		_, err = s.Run(s.Frame)
	}
	s.Confirm = func(packets int) error {
		counters, err := b.Counters()
		if want := (Counters{Opened: 1, Established: uint64(packets)}); err == nil && counters != want {
			err = fmt.Errorf("its counters are %+v, not %+v", counters, want)
		}
		return err
	}
	return s, err
}

func timedFloor(t testing.TB) (s timing.Subject, err error) {
	var floor floorObjects
	if err := loadFloorObjects(&floor, nil); err != nil {
		return s, err
	}
	t.Cleanup(func() { _ = floor.Close() }) // it is attached nowhere
	want := timing.Segment{From: netip.MustParseAddrPort("198.18.0.9:61000"), To: netip.MustParseAddrPort("198.19.1.2:8080"), ACK: true}
	if s, err = forwarding("the floor", floor.Translate, want); err != nil {
		return s, err
	}
	// It changes no state, so every packet takes the way of those that are checked.
	s.Confirm = func(int) error { return nil }
	ends := func(s timing.Segment) []byte {
		addresses := slices.Concat(s.From.Addr().AsSlice(), s.To.Addr().AsSlice())
		return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(addresses, s.From.Port()), s.To.Port())
	}
	padding := make([]byte, 2)
	return s, floor.Translations.Put(ends(timed), slices.Concat(ends(want), backendMAC[:], padding))
}
