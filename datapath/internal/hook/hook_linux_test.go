package hook

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a network namespace with a BPF file system, and a socket that talks to itself through the loopback device.
type rig struct {
	t      *testing.T
	thread *sandbox.Thread
	folder string
	socket *net.UDPConn
	// trace gets one decimal digit from each program that a packet meets.
	trace *ebpf.Map
}

const loopback = 1

func newRig(t *testing.T) *rig {
	r := &rig{t: t, folder: t.TempDir()}
	var err error
	r.thread, err = sandbox.NewThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET); err != nil {
			return err
		}
		return unix.Mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	})
	if err != nil {
		t.Fatalf("this test needs root: %v", err)
	}
	r.do(func() (err error) {
		if err := errors.Join(unix.Mount("bpf", r.folder, "bpf", 0, ""), netlink.LinkSetUp(must(netlink.LinkByIndex(loopback)))); err != nil {
			return err
		}
		r.socket, err = net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		return err
	})
	r.trace = must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1}))
	t.Cleanup(func() {
		r.do(func() error { return errors.Join(r.socket.Close(), r.trace.Close(), unix.Unmount(r.folder, 0)) })
	})
	return r
}

// eachMechanism runs a test with what the kernel offers, and with clsact.
func eachMechanism(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("probed", func(t *testing.T) { test(t, newRig(t)) })
	t.Run("clsact", func(t *testing.T) {
		r := newRig(t)
		r.do(func() error { return UseClsact(r.folder) })
		test(t, r)
	})
}

func (r *rig) do(f func() error) {
	r.t.Helper()
	if err := r.thread.Do(f); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refuses(want string, f func() error) {
	r.t.Helper()
	if err := r.thread.Do(f); err == nil || !strings.Contains(err.Error(), want) {
		r.t.Errorf("got %v, want %q", err, want)
	}
}

func (r *rig) program(digit int32) *ebpf.Program {
	p := must(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SchedCLS, License: "Dual BSD/GPL", Instructions: asm.Instructions{
		asm.LoadMapValue(asm.R1, r.trace.FD(), 0), asm.LoadMem(asm.R2, asm.R1, 0, asm.DWord),
		asm.Mul.Imm(asm.R2, 10), asm.Add.Imm(asm.R2, digit), asm.StoreMem(asm.R1, 0, asm.R2, asm.DWord),
		asm.Mov.Imm(asm.R0, -1), asm.Return(),
	}}))
	r.t.Cleanup(func() { _ = p.Close() })
	return p
}

func (r *rig) attach(rank Rank, index int, side Side, digit int32) {
	r.t.Helper()
	r.do(func() error { return Hooks{r.folder, rank}.Attach(index, side, r.program(digit)) })
}

// send returns the digits of the programs that one packet met.
func (r *rig) send() (digits uint64) {
	must(0, r.trace.Put(uint32(0), digits))
	must(r.socket.WriteTo([]byte{0}, r.socket.LocalAddr()))
	must(r.socket.Read(make([]byte, 1)))
	must(0, r.trace.Lookup(uint32(0), &digits))
	return digits
}

func (r *rig) expect(want uint64) {
	r.t.Helper()
	if got := r.send(); got != want {
		r.t.Errorf("a packet met the programs %d, want %d", got, want)
	}
}

func (r *rig) addDevice(index int) netlink.Link {
	device := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "device", Index: index}}
	r.do(func() error { return netlink.LinkAdd(device) })
	return device
}

func everyDevice(int) bool { return true }

func TestRanksRunInOrderWhicheverComesFirst(t *testing.T) {
	ranks := []Rank{Proxy, AfterProxy}
	eachMechanism(t, func(_ *testing.T, r *rig) {
		for _, order := range [][]int32{{1, 2}, {2, 1}} {
			for _, digit := range order {
				r.attach(ranks[digit-1], loopback, Egress, digit)
				r.attach(ranks[digit-1], loopback, Ingress, digit+2)
			}
			r.expect(1234)
			r.do(func() error { return Hooks{r.folder, Proxy}.DetachIf(everyDevice) })
			r.expect(24)
			r.do(func() error { return DetachAll(r.folder) })
			r.expect(0)
		}
	})
}

// The proxy and network policy start side by side.
func TestRanksRunInOrderWhenAttachedAtOnce(t *testing.T) {
	r := newRig(t)
	var namespaces []*os.File
	r.do(func() error {
		namespaces = []*os.File{must(os.Open("/proc/thread-self/ns/net")), must(os.Open("/proc/thread-self/ns/mnt"))}
		return nil
	})
	second := must(sandbox.NewThread(func() error {
		err := unix.Unshare(unix.CLONE_FS)
		for _, namespace := range namespaces {
			err = errors.Join(err, unix.Setns(int(namespace.Fd()), 0), namespace.Close())
		}
		return err
	}))
	proxy, after := r.program(1), r.program(2)
	for i := 0; i < 40 && !t.Failed(); i++ {
		ended := make(chan error)
		go func() {
			ended <- second.Do(func() error { return Hooks{r.folder, Proxy}.Attach(loopback, Egress, proxy) })
		}()
		r.do(func() error { return Hooks{r.folder, AfterProxy}.Attach(loopback, Egress, after) })
		must(0, <-ended)
		r.expect(12)
		r.do(func() error { return DetachAll(r.folder) })
	}
}

func TestEveryPacketMeetsTheOldProgramOrTheNew(t *testing.T) {
	eachMechanism(t, func(t *testing.T, r *rig) {
		r.attach(Proxy, loopback, Egress, 1)
		programs := []*ebpf.Program{r.program(1), r.program(2)}
		var over atomic.Bool
		ended := make(chan error)
		go func() {
			ended <- r.thread.Do(func() (err error) {
				defer over.Store(true)
				for i := 0; err == nil && !over.Load(); i++ {
					err = Hooks{r.folder, Proxy}.Attach(loopback, Egress, programs[i%2])
				}
				return err
			})
		}()
		for changes, last := 0, uint64(1); changes < 100 && !over.Load(); {
			met := r.send()
			if met != 1 && met != 2 {
				t.Errorf("a packet met the programs %d", met)
				break
			}
			if met != last {
				changes, last = changes+1, met
			}
		}
		over.Store(true)
		must(0, <-ended)
	})
}

func TestDevicesMayVanishAndTheirIndexesReturn(t *testing.T) {
	const index = 7
	eachMechanism(t, func(t *testing.T, r *rig) {
		r.attach(Proxy, index, Ingress, 1)
		for range 2 {
			device := r.addDevice(index)
			r.attach(Proxy, index, Ingress, 1)
			r.attach(AfterProxy, index, Ingress, 2)
			r.do(func() error { return netlink.LinkDel(device) })
		}
		r.do(func() error { return Hooks{r.folder, Proxy}.DetachIf(everyDevice) })
		r.addDevice(index)
		r.do(func() error { return DetachAll(r.folder) })
		r.do(func() error {
			if left := must(folder(r.folder).points()); len(left) > 0 {
				t.Errorf("%v are left", left)
			}
			return nil
		})
	})
}

func TestClsactSharesTheDeviceWithOtherFilters(t *testing.T) {
	r := newRig(t)
	r.do(func() error {
		theirs := point{loopback, Egress, Proxy}.filter()
		theirs.Handle, theirs.Fd = 1, r.program(9).FD()
		return errors.Join(ensureClsact(loopback), netlink.FilterAdd(theirs), UseClsact(r.folder))
	})
	r.attach(Proxy, loopback, Egress, 1)
	if got := r.send(); !slices.Contains([]uint64{19, 91}, got) {
		t.Errorf("a packet met the programs %d", got)
	}
	r.do(func() error { return DetachAll(r.folder) })
	r.expect(9)
}

func TestClsactSaysWhatIsInItsWay(t *testing.T) {
	r := newRig(t)
	r.do(func() error { return UseClsact(r.folder) })
	device := r.addDevice(7).Attrs().Index
	r.do(func() error {
		return netlink.QdiscAdd(&netlink.Ingress{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: device, Parent: netlink.HANDLE_INGRESS}})
	})
	r.refuses("has an ingress qdisc", func() error { return Hooks{r.folder, Proxy}.Attach(device, Egress, r.program(1)) })

	r.attach(Proxy, loopback, Egress, 1)
	r.refuses("belong to the network namespace", func() error { return errors.Join(unix.Unshare(unix.CLONE_NEWNET), DetachAll(r.folder)) })
	r.expect(1)
}

func TestAFolderOfLinksCannotTurnToClsact(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(folder(dir).path("2-ingress"), nil, 0o600))
	if err := UseClsact(dir); err == nil || !strings.Contains(err.Error(), "attached with tcx") {
		t.Errorf("got %v", err)
	}
}
