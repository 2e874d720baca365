package plan_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/datapath/internal/plan"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") // rapid defines both
	m.Run()
}

var keyings = rapid.SampledFrom([]plan.Keying{plan.Blind, plan.KeepAny, plan.ByProtocol})

func addr(n int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, 0, byte(n)}), 80)
}

func claim(owner string, at int, protocol plan.Protocol, backends ...int) plan.Claim {
	var pool plan.Pool
	for _, n := range backends {
		pool.Active = append(pool.Active, plan.Backend{Addr: addr(100 + n)})
	}
	pool = pool.Normalized()
	return plan.Claim{Frontend: plan.Frontend{Addr: addr(at), Protocol: protocol}, Entry: plan.Entry{Owner: plan.Owner{Name: owner}, Inside: pool, Outside: pool}}
}

func anyClaims(t *rapid.T, owner string) []plan.Claim {
	return rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) plan.Claim {
		protocol := rapid.SampledFrom([]plan.Protocol{plan.TCP, plan.UDP, plan.SCTP}).Draw(t, "protocol")
		return claim(owner, rapid.IntRange(1, 3).Draw(t, "address"), protocol, rapid.SliceOfN(rapid.IntRange(1, 4), 0, 3).Draw(t, "backends")...)
	}), 0, 4, func(c plan.Claim) plan.Frontend { return c.Frontend }).Draw(t, "claims")
}

func anyCluster(t *rapid.T) []plan.Claim {
	return slices.Concat(anyClaims(t, "a"), anyClaims(t, "b"))
}

var errKilled = errors.New("the agent is dead")

// node is a table with the program that reads it.
type node struct {
	table            plan.Table
	running, loaded  plan.Keying
	room, life       int
	writes           int
	observe          func()
	awaitsCommitment bool
}

func newNode() *node { return &node{table: plan.Table{}, room: 100, observe: func() {}} }

func (n *node) do(change func()) error {
	if n.life--; n.life < 0 {
		return errKilled
	}
	change()
	n.awaitsCommitment = true
	n.observe()
	return nil
}

func (n *node) Entries() plan.Table { return maps.Clone(n.table) }
func (n *node) Activate() error     { return n.do(func() { n.running = n.loaded }) }

func (n *node) Delete(f plan.Frontend) error {
	return n.do(func() { n.writes++; delete(n.table, f) })
}

func (n *node) Put(p plan.Put) error {
	if _, exists := n.table[p.Frontend]; !exists && len(n.table) >= n.room {
		return &plan.FullError{Map: "services", Limit: n.room}
	}
	return n.do(func() { n.writes++; n.table[p.Frontend] = p.Entry })
}

func (n *node) Commit() error {
	n.awaitsCommitment = n.awaitsCommitment && n.life < 0
	return nil
}

// start runs an agent that lives for so many steps.
func (n *node) start(keying plan.Keying, life int, claims []plan.Claim) *plan.Reconciler {
	n.loaded, n.life = keying, life
	r := plan.NewReconciler(keying, n)
	for _, owner := range []string{"a", "b"} {
		r.Set(owner, slices.DeleteFunc(slices.Clone(claims), func(c plan.Claim) bool { return c.Entry.Owner.Name != owner }))
	}
	_, _ = r.Sync() // the table shows the outcome
	return r
}

const longLife = 1000

// lookup is what the running program does.
func (n *node) lookup(f plan.Frontend) (plan.Entry, bool) {
	if entry, found := n.table[f]; n.running == plan.ByProtocol || n.running == plan.KeepAny && found {
		return entry, found
	}
	entry, found := n.table[plan.Frontend{Addr: f.Addr}]
	return entry, found
}

func tableOf(keying plan.Keying, claims []plan.Claim) plan.Table {
	n := newNode()
	n.start(keying, longLife, claims)
	return n.table
}

func TestNoBackendIsEverOutOfReachWhileGenerationsChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		claims, n := anyCluster(t), newNode()
		exact := tableOf(plan.ByProtocol, claims)
		inexpressible := plan.Inexpressible(exact)
		n.start(keyings.Draw(t, "first"), longLife, claims)
		n.observe = func() {
			for f, want := range exact {
				got, found := n.lookup(f)
				lost := slices.ContainsFunc(want.Inside.Active, func(b plan.Backend) bool { return !slices.Contains(got.Inside.Active, b) })
				gained := len(got.Inside.Active) > len(want.Inside.Active)
				if !found || lost || gained && !slices.Contains(inexpressible[want.Owner.Name], f.Addr) {
					t.Fatalf("%s has %v, not %v", f, got, want)
				}
			}
		}
		for range 6 {
			n.start(keyings.Draw(t, "keying"), rapid.IntRange(0, 15).Draw(t, "life"), claims)
		}
		n.start(plan.ByProtocol, longLife, claims)
		if !maps.EqualFunc(n.table, exact, plan.Entry.Equal) {
			t.Fatalf("the table is %v, not %v", n.table, exact)
		}
	})
}

func TestChangesLeadWhereAFreshStartDoesAndThenNothingIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keying, n := keyings.Draw(t, "keying"), newNode()
		claims := map[string][]plan.Claim{}
		r := n.start(keying, longLife, nil)
		for range 6 {
			owner := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "owner")
			claims[owner] = anyClaims(t, owner)
			r.Set(owner, claims[owner])
			failures, err := r.Sync()
			want := tableOf(keying, slices.Concat(claims["a"], claims["b"]))
			if err != nil || failures != nil || n.awaitsCommitment || !maps.EqualFunc(n.table, want, plan.Entry.Equal) {
				t.Fatalf("%v, %v: the table is %v, not %v", failures, err, n.table, want)
			}
		}
		n.writes = 0
		n.start(keying, longLife, slices.Concat(claims["a"], claims["b"]))
		if n.writes != 0 {
			t.Fatalf("a restart made %d writes", n.writes)
		}
	})
}

func TestTheOrderOfClaimsDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keying, claims, actual := keyings.Draw(t, "keying"), anyCluster(t), tableOf(keyings.Draw(t, "before"), anyCluster(t))
		if a, b := plan.Plan(keying, claims, actual), plan.Plan(keying, rapid.Permutation(claims).Draw(t, "order"), actual); !reflect.DeepEqual(a, b) {
			t.Fatalf("%v differs from %v", a, b)
		}
	})
}

func TestAnAnyEntryIsKeptUntilItsServiceIsRecreatedOrMigrated(t *testing.T) {
	old := tableOf(plan.Blind, []plan.Claim{claim("a", 1, plan.TCP, 1)})
	edited, recreated := claim("a", 1, plan.TCP, 2), claim("a", 1, plan.TCP, 1)
	recreated.Entry.Owner.Incarnation++
	const migration = "put 198.18.0.1:80/TCP after [198.18.0.1:80/ANY], delete [198.18.0.1:80/ANY]"
	for _, c := range []struct {
		keying plan.Keying
		claim  plan.Claim
		want   string
	}{
		{plan.KeepAny, edited, "put 198.18.0.1:80/ANY after [], delete []"},
		{plan.KeepAny, recreated, migration},
		{plan.ByProtocol, edited, migration},
	} {
		w := plan.Plan(c.keying, []plan.Claim{c.claim}, old)
		if got := fmt.Sprintf("put %s after %v, delete %v", w.Puts[0].Frontend, w.Puts[0].Succeeds, w.Deletes); len(w.Puts) != 1 || got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestTheStrongerKindAndThenTheOlderObjectWins(t *testing.T) {
	older, newer := claim("b", 1, plan.TCP), claim("a", 1, plan.TCP)
	newer.Created = older.Created.Add(time.Second)
	winner := func() string { return tableOf(plan.ByProtocol, []plan.Claim{newer, older})[older.Frontend].Owner.Name }
	if winner() != "b" {
		t.Error("the newer Service took the address")
	}
	older.Entry.Kind = plan.ExternalIP
	if winner() != "a" {
		t.Error("an external IP took a cluster IP")
	}
}

func TestAFailedWriteIsRepeatedOnceThereIsRoom(t *testing.T) {
	n := newNode()
	n.room = 1
	r := n.start(plan.ByProtocol, longLife, []plan.Claim{claim("a", 1, plan.TCP), claim("b", 2, plan.TCP)})
	if failures, err := r.Sync(); err != nil || len(failures) != 1 || failures[0].Owner != "b" {
		t.Fatalf("got %v, %v", failures, err)
	}
	r.Set("a", nil)
	if failures, err := r.Sync(); err != nil || failures != nil || n.table[claim("b", 2, plan.TCP).Frontend].Owner.Name != "b" {
		t.Fatalf("got %v, %v, and the table %v", failures, err, n.table)
	}
}
