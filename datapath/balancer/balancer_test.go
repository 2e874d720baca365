package balancer_test

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/datapath/balancer/balancertest"
	"github.com/throughline/throughline/internal/seeded"
)

// The Service's address and the client's, in each family.
var (
	addrs   = []netip.AddrPort{netip.MustParseAddrPort("198.18.16.1:53"), netip.MustParseAddrPort("[2001:db8:16::1]:53")}
	clients = []netip.Addr{netip.MustParseAddr("198.18.2.1"), netip.MustParseAddr("2001:db8::2:1")}
)

func mac(node int) balancer.MAC { return balancer.MAC{2, 0, 0, 0, byte(node >> 8), byte(node)} }

// service listens in both families on both protocols, and drains TCP for 30 s and UDP for 5 s.
func service(nodes ...int) balancer.Service {
	s := balancer.Service{Name: "dns", TCPDrain: 30 * time.Second, UDPDrain: 5 * time.Second}
	for _, addr := range addrs {
		s.Frontends = append(s.Frontends, balancer.Frontend{Addr: addr, Protocol: balancer.TCP}, balancer.Frontend{Addr: addr, Protocol: balancer.UDP})
	}
	for _, node := range nodes {
		s.Members = append(s.Members, balancer.Member{MAC: mac(node), Addr: netip.AddrFrom4([4]byte{198, 18, byte(node >> 8), byte(node)})})
	}
	return s
}

func upTo(n int) []int {
	nodes := make([]int, n)
	for i := range nodes {
		nodes[i] = i + 1
	}
	return nodes
}

// rig is a balancer whose clock stands still.
type rig struct {
	*balancer.Balancer
	t *testing.T
}

func newRig(t *testing.T, c balancer.Config, nodes ...int) rig {
	t.Helper()
	c.ManualClock = true
	r := rig{balancertest.Load(t, c), t}
	r.must(r.Put(service(nodes...)))
	return r
}

func (r rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) counters() balancer.Counters {
	r.t.Helper()
	c, err := r.Counters()
	r.must(err)
	return c
}

func (r rig) verdict(frame []byte) balancer.Verdict {
	r.t.Helper()
	verdict, _, err := r.Run(frame)
	r.must(err)
	return verdict
}

// packet is one of flow i, whose family alternates.
func packet(protocol balancer.Protocol, i int) balancertest.Packet {
	return balancertest.Packet{From: netip.AddrPortFrom(clients[i%2], uint16(1024+i/2)), To: addrs[i%2], Protocol: protocol}
}

// send sends a packet of each of n flows, and returns their nodes.
func (r rig) send(protocol balancer.Protocol, n int) []balancer.MAC {
	r.t.Helper()
	nodes := make([]balancer.MAC, n)
	for i := range nodes {
		nodes[i] = packet(protocol, i).Through(r.t, r.Balancer)
	}
	return nodes
}

func tally(nodes []balancer.MAC) map[balancer.MAC]int {
	counts := map[balancer.MAC]int{}
	for _, node := range nodes {
		counts[node]++
	}
	return counts
}

// movedFrom counts, by their old node, the flows whose node changed.
func movedFrom(before, after []balancer.MAC) map[balancer.MAC]int {
	moved := map[balancer.MAC]int{}
	for i, node := range before {
		if after[i] != node {
			moved[node]++
		}
	}
	return moved
}

func TestFlowsSpreadEvenly(t *testing.T) {
	counts := slices.Sorted(maps.Values(tally(newRig(t, balancer.Config{}, upTo(24)...).send(balancer.TCP, 12000))))
	if len(counts) != 24 || counts[0] < 400 || counts[23] > 600 {
		t.Errorf("12,000 flows over 24 nodes: %v", counts)
	}
}

func TestTwoInstancesChooseAlikeWhateverTheirPast(t *testing.T) {
	a, b := newRig(t, balancer.Config{Seed: 7}), newRig(t, balancer.Config{Seed: 7})
	seeded.Check(t, func(draw *rapid.T) {
		members := rapid.SliceOfNDistinct(rapid.IntRange(1, 100), 1, 70, rapid.ID)
		final := members.Draw(draw, "members")
		a.must(a.Delete("dns"))
		b.must(b.Delete("dns"))
		a.must(a.Put(service(final...)))
		b.must(b.Put(service(members.Draw(draw, "earlier")...)))
		b.must(b.Put(service(rapid.Permutation(final).Draw(draw, "order")...)))
		if moved := movedFrom(a.send(balancer.TCP, 50), b.send(balancer.TCP, 50)); len(moved) > 0 {
			draw.Fatalf("flows that moved to the second instance left %v", moved)
		}
	})
}

func TestTheSeedKeysTheChoice(t *testing.T) {
	a, b := newRig(t, balancer.Config{Seed: 1}, upTo(8)...), newRig(t, balancer.Config{Seed: 2}, upTo(8)...)
	if slices.Equal(a.send(balancer.UDP, 50), b.send(balancer.UDP, 50)) {
		t.Error("two seeds chose alike")
	}
}

func TestLosingAMemberMovesLittleElseEvenUntracked(t *testing.T) {
	before := newRig(t, balancer.Config{}, upTo(24)...).send(balancer.TCP, 4000)
	moved, others := movedFrom(before, newRig(t, balancer.Config{}, upTo(23)...).send(balancer.TCP, 4000)), 0
	delete(moved, mac(24))
	for _, n := range moved {
		others += n
	}
	if others > 4000*3/100 {
		t.Errorf("%d of 4,000 flows left a node that stayed", others)
	}
}

func TestTrackedFlowsOutlastAnyChangeOfTheOthers(t *testing.T) {
	for _, protocol := range []balancer.Protocol{balancer.TCP, balancer.UDP} {
		r := newRig(t, balancer.Config{}, 1, 2)
		before := r.send(protocol, 200)
		r.must(r.Put(service(upTo(600)...))) // also another size of table
		if moved := movedFrom(before, r.send(protocol, 200)); len(moved) > 0 {
			t.Errorf("protocol %d: flows left %v", protocol, moved)
		}
		if c := r.counters(); c.Opened != 200 || c.Established != 200 {
			t.Errorf("protocol %d: %+v", protocol, c)
		}
	}
}

func TestADetachedMemberKeepsItsFlowsForTheDrainTimeExactly(t *testing.T) {
	for protocol, drain := range map[balancer.Protocol]time.Duration{balancer.TCP: 30 * time.Second, balancer.UDP: 5 * time.Second} {
		r := newRig(t, balancer.Config{}, 1, 2, 3)
		before := r.send(protocol, 100)
		r.must(r.Put(service(1, 2)))
		r.must(r.SetClock(drain - 1))
		r.must(r.Put(service(1, 2, 4))) // which must not start the drain again
		during := r.send(protocol, 300)
		if moved, fresh := movedFrom(before, during), tally(during[100:])[mac(3)]; len(moved) > 0 || fresh > 0 {
			t.Errorf("protocol %d: within the drain flows left %v, and %d new ones reached the node", protocol, moved, fresh)
		}
		r.must(r.SetClock(drain))
		want := map[balancer.MAC]int{mac(3): tally(before)[mac(3)]}
		if moved := movedFrom(before, r.send(protocol, 100)); !maps.Equal(moved, want) {
			t.Errorf("protocol %d: after the drain flows left %v, want %v", protocol, moved, want)
		}
	}
}

func TestAMemberThatReturnsStopsDraining(t *testing.T) {
	r := newRig(t, balancer.Config{}, 1)
	r.send(balancer.TCP, 20)
	r.must(r.Put(service(2)))
	r.send(balancer.TCP, 20)
	r.must(r.Put(service(1, 2)))
	r.must(r.SetClock(time.Minute))
	if got := tally(r.send(balancer.TCP, 20)); got[mac(1)] != 20 {
		t.Errorf("the flows are on %v", got)
	}
}

func TestASynFromAReusedPortIsANewFlow(t *testing.T) {
	r, p := newRig(t, balancer.Config{}, 1), packet(balancer.TCP, 0)
	p.Through(t, r.Balancer)
	r.must(r.Put(service(2)))
	p.SYN = true
	if p.Through(t, r.Balancer) != mac(2) {
		t.Error("a new connection went to a draining node")
	}
}

func TestTCPIsApartFromUDP(t *testing.T) {
	r := newRig(t, balancer.Config{})
	tcp, udp := service(1), service(2)
	tcp.Frontends = slices.DeleteFunc(tcp.Frontends, func(f balancer.Frontend) bool { return f.Protocol != balancer.TCP })
	udp.Frontends = slices.DeleteFunc(udp.Frontends, func(f balancer.Frontend) bool { return f.Protocol != balancer.UDP })
	udp.Name = "other"
	r.must(r.Put(tcp))
	r.must(r.Put(udp))
	if tally(r.send(balancer.TCP, 10))[mac(1)] != 10 || tally(r.send(balancer.UDP, 10))[mac(2)] != 10 {
		t.Error("one protocol reached the other's node")
	}
	r.must(r.Delete("other"))
	if got := r.verdict(balancertest.Frame(t, packet(balancer.UDP, 0).Layers()...)); got != balancer.Passed {
		t.Errorf("a flow of a deleted Service has the verdict %d", got)
	}
	if tally(r.send(balancer.TCP, 10))[mac(1)] != 10 {
		t.Error("deleting the UDP Service disturbed TCP")
	}
}

func TestAServiceWithoutMembersDrops(t *testing.T) {
	r := newRig(t, balancer.Config{})
	if got := r.verdict(balancertest.Frame(t, packet(balancer.TCP, 0).Layers()...)); got != balancer.Dropped || r.counters().NoMember != 1 {
		t.Errorf("verdict %d, %+v", got, r.counters())
	}
}

func TestAnUnhealthyMemberKeepsTCPAndGivesUpUDP(t *testing.T) {
	r, s := newRig(t, balancer.Config{}), service(1, 2)
	s.Health.Port = 10256
	r.must(r.Put(s))
	if got := r.Serving("dns"); len(got) != 2 {
		t.Errorf("with none healthy, %v serve", got)
	}
	r.must(r.SetHealth("dns", mac(1), true))
	r.send(balancer.TCP, 20)
	r.send(balancer.UDP, 20)
	r.must(r.SetHealth("dns", mac(2), true))
	r.must(r.SetHealth("dns", mac(1), false))
	if tcp, udp := r.send(balancer.TCP, 40), r.send(balancer.UDP, 20); tally(tcp[:20])[mac(1)] != 20 || tally(tcp[20:])[mac(2)] != 20 || tally(udp)[mac(2)] != 20 {
		t.Errorf("old TCP flows are on %v, new ones on %v, and UDP on %v", tally(tcp[:20]), tally(tcp[20:]), tally(udp))
	}
}

func TestAFullFlowTableEvictsNothingAndRecovers(t *testing.T) {
	r := newRig(t, balancer.Config{MaxFlows: 16}, 1)
	r.send(balancer.UDP, 40)
	r.must(r.Put(service(upTo(50)...)))
	if kept := tally(r.send(balancer.UDP, 16))[mac(1)]; kept != 16 || r.counters().Untracked != 24 {
		t.Errorf("%d of 16 tracked flows stayed; %+v", kept, r.counters())
	}
	r.must(r.SetClock(50 * time.Second))
	r.send(balancer.UDP, 4)
	r.must(r.SetClock(70 * time.Second))
	if left, err := r.Sweep(); left != 4 || err != nil {
		t.Errorf("the sweep left %d flows, want the 4 in use: %v", left, err)
	}
	r.send(balancer.UDP, 16)
	if r.counters().Untracked != 24 {
		t.Errorf("no room after the sweep: %+v", r.counters())
	}
}

func TestIPv6FlowsWithOneDigestShareNothing(t *testing.T) {
	r, p := newRig(t, balancer.Config{}, 1), packet(balancer.TCP, 1)
	p.Through(t, r.Balancer)
	r.must(r.Collide())
	r.must(r.Put(service(2)))
	for _, p.SYN = range []bool{false, true, false} {
		if node := p.Through(t, r.Balancer); node != mac(2) {
			t.Errorf("%+v followed the other flow to %v", p, node)
		}
	}
	if got, want := r.counters(), (balancer.Counters{Opened: 1, Untracked: 3}); got != want {
		t.Errorf("the counters are %+v, not %+v", got, want)
	}
}

func TestAClosedConnectionIsForgottenSooner(t *testing.T) {
	r, p := newRig(t, balancer.Config{}, 1), packet(balancer.TCP, 0)
	r.send(balancer.TCP, 2)
	p.FIN = true
	p.Through(t, r.Balancer)
	r.must(r.SetClock(2 * time.Minute))
	if left, err := r.Sweep(); left != 1 || err != nil {
		t.Errorf("%d flows are left, want the open one: %v", left, err)
	}
}

func TestChurnLeaksNoEntry(t *testing.T) {
	r := newRig(t, balancer.Config{MaxServices: 1})
	for i := range 200 { // far more tables than the map has room for
		r.must(r.Put(service(i+1, i+2)))
	}
	r.must(r.Delete("dns"))
	if n := r.Entries(); n > 0 {
		t.Errorf("%d entries are left", n)
	}
}

func TestPutRefusesWhatCannotBeServed(t *testing.T) {
	r := newRig(t, balancer.Config{}, 1)
	for want, edit := range map[string]func(*balancer.Service){
		"belongs to service dns":      func(s *balancer.Service) { s.Name = "other" },
		"is not a TCP or UDP address": func(s *balancer.Service) { s.Frontends[0].Protocol = 132 },
		"drain time is negative":      func(s *balancer.Service) { s.TCPDrain = -1 },
		"more than the 6000 that fit": func(s *balancer.Service) { *s = service(upTo(6001)...) },
	} {
		s := service(2)
		edit(&s)
		if err := r.Put(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got := r.Serving("dns"); !slices.Equal(got, []balancer.MAC{mac(1)}) {
		t.Errorf("a refused Service changed the members to %v", got)
	}
}
