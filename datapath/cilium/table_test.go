package cilium

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// rig is one node's maps, with the writer that has them now.
type rig struct {
	t    *testing.T
	maps mapSet
	scopes
	// writes counts, and fails from the budget on, unless that is negative.
	writes, budget int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, maps: mapSet{log: slog.Default(), open: map[role]*ebpf.Map{}}}
	t.Cleanup((&loaded{maps: r.maps}).close)
	for _, name := range []role{servicesMap, backendsMap, reverseNATMap, matchesMap, rangesMap, localsMap} {
		l := layouts[name]
		_, err := r.maps.get(&ebpf.MapSpec{
			Name: string(name), Type: l.kind, KeySize: uint32(l.key.size), ValueSize: uint32(l.value.size), MaxEntries: 16, Flags: 1,
		})
		check(t, err)
	}
	return r
}

type metered struct {
	store
	*rig
}

var errDied = errors.New("the writer died")

func (m metered) spend(write func() error) error {
	if m.writes == m.budget {
		return errDied
	}
	m.writes++
	return write()
}

func (m metered) Put(key, row any) error {
	return m.spend(func() error { return m.store.Put(key, row) })
}
func (m metered) Delete(key any) error { return m.spend(func() error { return m.store.Delete(key) }) }

// start begins a new writer, which knows only what the maps hold.
func (r *rig) start(rules Rules) {
	t, err := openTable(&r.maps, rules == Migrate)
	check(r.t, err)
	for _, s := range []*store{&t.services.store, &t.backends.store, &t.reverseNAT.store, &t.matches.store, &t.ranges.store, &t.locals.store, &t.ids.store} {
		*s = metered{*s, r}
	}
	r.scopes = scopes{table: t, keying: keyings[rules], activate: func() error { return nil }, claims: map[string][]plan.Claim{}}
	r.writes, r.budget = 0, -1
}

func (r *rig) try(claims ...plan.Claim) error {
	r.set("app", claims)
	failures, err := r.sync()
	for _, f := range failures {
		err = errors.Join(err, f.Err)
	}
	return errors.Join(err, r.table.sweep(func() error { return nil }))
}

// expect applies the claims, and compares what the kernel's maps then hold.
func (r *rig) expect(claims []plan.Claim, lines ...string) {
	r.t.Helper()
	check(r.t, r.try(claims...))
	if got, want := strings.TrimSpace(r.read().String()), strings.Join(lines, "\n"); got != want {
		r.t.Fatalf("the maps hold\n%s\nand not\n%s", got, want)
	}
}

func (r *rig) read() *table {
	t, err := openTable(&r.maps, false)
	check(r.t, err)
	return t
}

func backend(n int) plan.Backend {
	return plan.Backend{Addr: netip.MustParseAddrPort(fmt.Sprintf("198.19.1.%d:8", n)), Local: n%2 == 1}
}

func claim(protocol plan.Protocol, backends ...int) plan.Claim {
	var pool plan.Pool
	for _, n := range backends {
		pool.Active = append(pool.Active, backend(n))
	}
	return plan.Claim{
		Frontend: plan.Frontend{Addr: netip.MustParseAddrPort("198.18.16.1:53"), Protocol: protocol},
		Entry:    plan.Entry{Owner: plan.Owner{Name: "default/app"}, Kind: plan.LoadBalancer, Inside: pool, Outside: pool},
	}
}

func TestIDsThroughEveryVersionAndBack(t *testing.T) {
	r, claims := newRig(t), []plan.Claim{claim(plan.TCP, 1), claim(plan.UDP, 2)}
	for _, rules := range []Rules{Blind, KeepAny} {
		r.start(rules)
		r.expect(claims, "198.18.16.1:53/ANY id=1 flags=60,00 1=198.19.1.1:8 2=198.19.1.2:8")
	}
	if r.writes != 0 {
		t.Errorf("keeping an ANY entry took %d writes", r.writes)
	}
	for _, rules := range []Rules{Migrate, KeepAny} {
		r.start(rules)
		r.expect(claims, "198.18.16.1:53/TCP id=1 flags=60,00 1=198.19.1.1:8", "198.18.16.1:53/UDP id=1 flags=60,00 2=198.19.1.2:8")
	}
	r.start(Blind)
	r.expect(claims, "198.18.16.1:53/ANY id=2 flags=60,00 3=198.19.1.1:8 4=198.19.1.2:8")
	r.start(KeepAny)
	r.expect(nil)
	r.start(KeepAny)
	r.expect(claims, "198.18.16.1:53/TCP id=3 flags=60,00 5=198.19.1.1:8", "198.18.16.1:53/UDP id=4 flags=60,00 6=198.19.1.2:8")
}

func TestANewInternalScopeGetsAProtocolBesideAKeptANY(t *testing.T) {
	r, c := newRig(t), claim(plan.TCP, 1, 2)
	r.start(Blind)
	check(t, r.try(c))
	r.start(KeepAny)
	local := c
	local.Entry.Outside = plan.Pool{Active: []plan.Backend{backend(1)}, Local: true}
	r.expect([]plan.Claim{local},
		"198.18.16.1:53/ANY id=1 flags=64,20 1=198.19.1.1:8", "198.18.16.1:53/TCP/i id=1 flags=64,20 3=198.19.1.1:8 4=198.19.1.2:8")
	r.expect([]plan.Claim{c}, "198.18.16.1:53/ANY id=1 flags=60,00 1=198.19.1.1:8 5=198.19.1.2:8")
}

func TestNodePortsFollowTheNodesAddresses(t *testing.T) {
	r, c := newRig(t), claim(plan.TCP, 2)
	c.Frontend.Addr, c.Entry.Kind = netip.MustParseAddrPort("0.0.0.0:30000"), plan.NodePort
	r.start(Migrate)
	for i, addr := range []string{"198.18.0.1", "198.18.0.2"} {
		check(t, r.setAddresses([]netip.Addr{netip.MustParseAddr(addr)}))
		r.expect([]plan.Claim{c}, fmt.Sprintf("%s:30000/TCP id=%d flags=42,00 %[2]d=198.19.1.2:8", addr, i+1))
		if got := r.read().locals.rows; !maps.Equal(got, map[localKey]localRow{toLocalKey(netip.MustParseAddr(addr)): {Flags: localHost}}) {
			t.Errorf("the local addresses are %v", got)
		}
	}
}

func TestEveryRowIsWrittenAndNoneLeaks(t *testing.T) {
	r, c := newRig(t), claim(plan.TCP, 1, 2)
	c.Entry.Affinity.Timeout, c.Entry.Sources, c.Idle = time.Minute, plan.Only(netip.MustParsePrefix("198.18.2.0/24")), []plan.Backend{backend(3)}
	r.start(Migrate)
	r.expect([]plan.Claim{c}, "198.18.16.1:53/TCP id=1 flags=f0,00 1=198.19.1.1:8 2=198.19.1.2:8")
	held := r.read()
	_, allowed := held.ranges.rows[rangeKey{Bits: 56, ReverseNAT: be16{0, 1}, Address: [4]byte{198, 18, 2}}]
	if timeout := held.services.rows[masterKey(c.Frontend, external)].Value; !allowed || timeout != 60 || !held.backends.rows[3].Terminating {
		t.Errorf("the ranges are %v, the timeout %d and the backends %v", held.ranges.rows, timeout, held.backends.rows)
	}
	sizes := func() []int {
		t := r.read()
		return []int{len(t.services.rows), len(t.backends.rows), len(t.reverseNAT.rows), len(t.matches.rows), len(t.ranges.rows), len(t.locals.rows)}
	}
	if got := sizes(); !slices.Equal(got, []int{4, 3, 1, 2, 1, 2}) {
		t.Errorf("the maps have %v rows", got)
	}
	r.start(Migrate)
	r.expect(nil)
	if slices.Max(sizes()) > 0 {
		t.Errorf("%v rows are left", sizes())
	}
}

func TestAFullMapLeavesTheEntryAsItWas(t *testing.T) {
	r := newRig(t)
	r.start(Migrate)
	check(t, r.try(claim(plan.TCP, 20)))
	before := r.read().String()
	var full *plan.FullError
	if err := r.try(claim(plan.TCP, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 20)); !errors.As(err, &full) || full.Map != string(servicesMap) {
		t.Errorf("got %v, want the services map to be full", err)
	}
	if after := r.read(); after.String() != before || len(after.backends.rows) != 1 {
		t.Errorf("the maps hold %s, with %d backends", after, len(after.backends.rows))
	}
}

func TestAWriterCanDieBetweenAnyTwoWrites(t *testing.T) {
	for _, next := range [][]int{{1, 2, 3, 4, 5}, {4}, {1, 3, 4}} {
		for budget := range 100 {
			r := newRig(t)
			r.start(Blind)
			check(t, r.try(claim(plan.TCP, 2, 3, 4)))
			r.start(KeepAny)
			r.budget = budget
			died := r.try(claim(plan.TCP, next...))
			left := r.read()
			key := masterKey(claim(plan.Any).Frontend, external)
			for n := range int(left.services.rows[key].Count) {
				if _, exists := left.backends.rows[backendID(left.services.rows[key.slot(n+1)].Value)]; !exists {
					t.Fatalf("after %d writes, slot %d leads nowhere: %s", budget, n+1, left)
				}
			}
			r.start(KeepAny)
			check(t, r.try(claim(plan.TCP, next...)))
			if got := r.read(); !strings.Contains(got.String(), " 3=198.19.1.4:8") || len(got.backends.rows) != len(next) {
				t.Fatalf("after %d writes and a restart, the maps hold %s with %d backends", budget, got, len(got.backends.rows))
			}
			if died == nil {
				break
			}
		}
	}
}
