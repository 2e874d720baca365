package kernel

import (
	"bytes"
	"flag"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/throughline/throughline/datapath/internal/plan"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") // rapid defines both
	m.Run()
}

// The devices of the node under test.
const (
	uplink = 2
	podNet = 3
)

// family hands out the addresses of one family.
type family int

var families = []family{4, 6}

// The kinds of address.
const (
	nodes     = 0
	outsiders = 2
	vips      = 64
	pods      = 128
)

func (f family) addr(kind, n int) netip.Addr {
	if f == 4 {
		return netip.AddrFrom4([4]byte{198, 18, byte(kind), byte(n)})
	}
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 0, byte(kind), 15: byte(n)})
}

func (f family) at(kind, n, port int) netip.AddrPort {
	return netip.AddrPortFrom(f.addr(kind, n), uint16(port))
}

func (f family) vip() netip.AddrPort { return f.at(vips, 1, 80) }

// request opens a flow from a pod to vip.
func (f family) request(protocol plan.Protocol, port int) packet {
	return packet{protocol: protocol, src: f.at(pods, 200, port), dst: f.vip(), flags: "S"}
}

// pool has the numbered pods, on another node.
func (f family) pool(numbers ...int) (pool plan.Pool) {
	for _, n := range numbers {
		pool.Active = append(pool.Active, plan.Backend{Addr: f.at(pods, n, 8080)})
	}
	return pool
}

func entryOf(pool plan.Pool) plan.Entry {
	return plan.Entry{Owner: plan.Owner{Name: "default/web"}, Inside: pool, Outside: pool}
}

var protocols = []plan.Protocol{plan.TCP, plan.UDP, plan.SCTP}

// failer is a test, a benchmark or a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a datapath that is attached nowhere, with a clock that stands still.
type rig struct {
	*Datapath
	t   failer
	now time.Duration
}

func testConfig() Config {
	config := Defaults()
	config.ManualClock, config.MaxFlows, config.MaxServices, config.MaxBackends = true, 4096, 64, 256
	config.ClusterCIDRs = []netip.Prefix{netip.PrefixFrom(family(4).addr(pods, 0), 24), netip.PrefixFrom(family(6).addr(pods, 0), 64)}
	return config
}

func newRig(t testing.TB, edits ...func(*Config)) *rig {
	t.Helper()
	config := testConfig()
	for _, edit := range edits {
		edit(&config)
	}
	d, err := Open(config, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatalf("these tests need root: %v", err)
	}
	r := &rig{Datapath: d, t: t}
	t.Cleanup(func() { r.check(d.Close()) })
	own := []netip.Addr{family(4).addr(nodes, 1), family(6).addr(nodes, 1)}
	r.check(d.SetNode(Node{Devices: []Device{{Index: loopbackIndex}, {Index: uplink, Uplink: true}, {Index: podNet}}, Addresses: own, Masquerade: own}))
	r.check(d.Activate())
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

// serve publishes the entry under every protocol.
func (r *rig) serve(addr netip.AddrPort, entry plan.Entry) {
	r.t.Helper()
	for _, protocol := range protocols {
		r.check(r.Put(plan.Put{Frontend: plan.Frontend{Addr: addr, Protocol: protocol}, Entry: entry}))
	}
	r.check(r.Commit())
}

func (r *rig) wait(d time.Duration) {
	r.now += d
	r.check(r.SetClock(r.now))
}

func (r *rig) run(device int, frame []byte) (Fate, []byte) {
	r.t.Helper()
	fate, out, err := r.Run(device, frame)
	r.check(err)
	return fate, out
}

// pass returns the packet as it leaves, having checked that only addresses and ports changed.
func (r *rig) pass(device int, p packet) packet {
	r.t.Helper()
	fate, out := r.run(device, p.frame())
	if fate == Dropped || len(out) != len(p.frame()) || !bytes.Equal(out, p.as(out).frame()) {
		r.t.Fatalf("%v met fate %d, and came out as\n%x", p, fate, out)
	}
	return p.as(out)
}

func (r *rig) expectFrame(device int, in, want []byte) {
	r.t.Helper()
	if fate, out := r.run(device, in); fate == Dropped || !bytes.Equal(out, want) {
		r.t.Fatalf("fate %d:\n  in %x\n got %x\nwant %x", fate, in, out, want)
	}
}

func (r *rig) expect(device int, in, want packet) {
	r.t.Helper()
	if got := r.pass(device, in); got.src != want.src || got.dst != want.dst {
		r.t.Fatalf("%v became %v, not %v", in, got, want)
	}
}

func (r *rig) expectDrop(device int, p packet) {
	r.t.Helper()
	if fate, out := r.run(device, p.frame()); fate != Dropped {
		r.t.Fatalf("%v was not dropped: fate %d, %x", p, fate, out)
	}
}

// connect opens a flow, takes it through its handshake, and returns the request as the backend saw it.
func (r *rig) connect(device int, request packet) packet {
	r.t.Helper()
	seen := r.pass(device, request)
	if seen.dst == request.dst {
		r.t.Fatalf("%v was not translated", request)
	}
	r.exchange(device, request, seen)
	return seen
}

// exchange checks that a flow works both ways, with the translation that it had.
func (r *rig) exchange(device int, request, seen packet) {
	r.t.Helper()
	r.expect(uplink, seen.answer(), request.answer())
	r.expect(device, request.with("A"), seen)
}

func (r *rig) entries(name string) int {
	usage, err := r.Usage()
	r.check(err)
	for _, u := range usage {
		if u.Name == name {
			return u.Entries
		}
	}
	r.t.Fatalf("usage has no %s", name)
	return 0
}

func (r *rig) expectFlows(want int) {
	r.t.Helper()
	r.check(r.Sweep())
	if flows, replies := r.entries("flows"), r.entries("replies"); flows != want || replies != want {
		r.t.Fatalf("there are %d flows and %d reply entries, not %d", flows, replies, want)
	}
}

func (r *rig) counters() Counters {
	counters, err := r.Counters()
	r.check(err)
	return counters
}
